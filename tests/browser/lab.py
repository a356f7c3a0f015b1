"""What the tests of the dashboard do as a user: in a terminal, and on a page."""

import csv
import io
import json
import os
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

TOKEN = "for-the-browser"
CHART = """async ([id, method, arguments_]) => {
    const echarts = await import(document.querySelector("link[rel=modulepreload]").href);
    return echarts.getInstanceByDom(document.getElementById(id))[method](...arguments_);
}"""


class Lab(ExitStack):
    def __init__(self, browser, folder):
        super().__init__()
        self.browser = browser
        self.folder = folder / "project"
        self.notes = folder / "notes"
        self.folder.mkdir()
        self.notes.mkdir()
        self.environment = {**os.environ, "SWEEPR_TOKEN": TOKEN, "NOTES": str(self.notes), "NO_PROXY": "127.0.0.1"}
        self.complaints = []
        self.callback(self.check_complaints)

    def check_complaints(self):
        assert not self.complaints, self.complaints

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).write_text(text)

    def tell_jobs(self, name):
        (self.notes / name).touch()

    def attempt(self, *arguments):
        command = [os.environ["SWEEPR"], *arguments]
        return subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)

    def run(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, *arguments):
        command = [os.environ["SWEEPR"], *arguments]
        process = subprocess.Popen(command, cwd=self.folder, env=self.environment, stderr=subprocess.PIPE, text=True)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def read_link(self, process):
        self.link = next(line.split()[1] for line in process.stderr if line.startswith("dashboard:"))
        self.origin = self.link.split("/signin")[0]

    def serve(self, *arguments, address="127.0.0.1:0"):
        self.server = self.start("serve", "--listen", address, *arguments)
        self.read_link(self.server)

    def worker(self, cpus=2):
        return self.start("worker", "--cpus", str(cpus), "--grace", "100ms", "--temporary")

    def sql(self, query):
        return [tuple(row.values()) for row in json.loads(self.run("sql", query, "--format", "json"))]

    def wait_for(self, query):
        deadline = time.monotonic() + 120
        while self.sql(query) != [(1,)]:
            assert time.monotonic() < deadline, query
            time.sleep(0.1)

    def open(self, path=None, link=None, **options):
        context = self.browser.new_context(**{"viewport": {"width": 1360, "height": 900}, **options})
        self.callback(context.close)
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("console", self.on_console)
        page.on("pageerror", lambda error: self.complaints.append(error.stack))
        page.on("request", self.on_request)
        page.on("dialog", self.on_dialog)
        page.goto(link or self.link)
        if path:
            self.visit(page, path)
        return page

    def visit(self, page, path):
        response = page.goto(self.origin + path)
        expect(page.locator(".loading")).to_have_count(0)
        return response

    def on_console(self, message):
        # The browser itself logs each answer that is an error, and each request that finds the coordinator down.
        if message.type == "error" and "Failed to load resource" not in message.text:
            self.complaints.append(message.text)

    def on_request(self, request):
        if request.url.split("/")[2].split(":")[0] not in ("127.0.0.1", "lab.test"):
            self.complaints.append(request.url)

    def on_dialog(self, dialog):
        self.question = dialog.message
        if dialog.type != "confirm":
            self.complaints.append(dialog.message)
        dialog.accept()


def settle(page):
    expect(page.locator("body[aria-busy], .loading")).to_have_count(0)


def click(page, name, role="link", within="body"):
    page.locator(within).get_by_role(role, name=name, exact=True).first.click()
    page.wait_for_load_state()
    settle(page)


def set_filter(page, text):
    page.get_by_label("Filter").fill(text)
    page.keyboard.press("Enter")
    settle(page)


def download(page, name, within="body"):
    with page.expect_download() as started:
        page.locator(within).get_by_role("link", name=name, exact=True).first.click()
    return started.value.suggested_filename, Path(started.value.path()).read_bytes()


def download_csv(page):
    return list(csv.DictReader(io.StringIO(download(page, "Download as CSV")[1].decode())))


def texts(page, rows):
    """Each row's cells."""
    return page.locator(rows).evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))")


def chart(page, host, method="getOption", *arguments):
    """Asks the library, which knows what it has really drawn."""
    expect(page.locator(f"#{host} canvas").first).to_be_attached()
    return page.evaluate(CHART, [host, method, arguments])


def series(page, host, name):
    return next(one["data"] for one in chart(page, host)["series"] if name in (one.get("id"), one.get("name")))


def on_screen(page, host, point):
    page.locator(f"#{host}").scroll_into_view_if_needed()
    # Scrolling hides the values under the pointer, and is reported with the next frame.
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    box = page.locator(f"#{host}").bounding_box()
    x, y = chart(page, host, "convertToPixel", {"gridIndex": 0}, point)
    return box["x"] + x, box["y"] + y


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=5)
    page.mouse.up()


def check_accessibility(page):
    found = Axe().run(page).response["violations"]
    faults = [(one["id"], one["nodes"][0]["html"][:200], one["nodes"][0]["failureSummary"]) for one in found]
    assert not faults, (page.url, faults)


def keep(page, name):
    if folder := os.environ.get("SWEEPR_TEST_KEEP"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)
