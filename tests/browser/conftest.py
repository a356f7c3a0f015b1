"""A project with a real coordinator, and Chromium. SWEEPR and CHROMIUM name the programs."""

import os

import pytest
from lab import Lab
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser():
    # A page that is not on localhost has no clipboard, and this name stands for such a host.
    arguments = ["--host-resolver-rules=MAP lab.test 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=os.environ["CHROMIUM"], args=arguments)


@pytest.fixture
def lab(browser, tmp_path):
    with Lab(browser, tmp_path) as lab:
        yield lab


@pytest.fixture(scope="module")
def shared_lab(browser, tmp_path_factory):
    with Lab(browser, tmp_path_factory.mktemp("project")) as lab:
        yield lab


def pytest_runtest_teardown(item):
    # A page that stayed open on a shared coordinator would go on polling, and slow every later test.
    if browser := item.funcargs.get("browser"):
        for context in browser.contexts:
            context.close()
