"""Opens a page of a coordinator that is running, and waits for some words: look.py CHROMIUM LINK PATH WORDS."""

import sys

from lab import check_accessibility, keep
from playwright.sync_api import expect, sync_playwright

chromium, link, path, words = sys.argv[1:]
with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=chromium, args=["--no-proxy-server"]).new_page()
    page.goto(link)
    page.goto(link.split("/signin")[0] + path)
    expect(page.get_by_text(words)).to_be_visible(timeout=60_000)
    keep(page, "look")
    check_accessibility(page)
