"""The dashboard in Chromium, against a real coordinator and worker: dashboard.py SWEEPR CHROMIUM."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

SWEEPR, CHROMIUM = sys.argv[1:]
HOSTILE = "<script>alert(1)</script>"
TOY = """name: toy
task: ood-train
params: {split: jump, arch: gru, dim: 8, layers: 1, epochs: 2, train_examples: 20, test_examples: 5}
"""
SWEEP = f"""
name: "odd <b>name & #1"
command: [sh, job.sh, "${{method}}", "${{seed}}"]
seeds: 2
grid: {{split: ["=1+1"], method: [plain, "{HOSTILE}"]}}
tables:
  main: {{caption: "{HOSTILE}", rows: [method], columns: [split], metrics: [accuracy], better: higher}}
figures:
  loss: {{x: step, series: [method], metric: loss}}
  spread: {{kind: histogram, series: [method], metric: accuracy}}
"""
JOB = """
echo "started $1"
for step in 1 2 3; do echo "{\\"step\\": $step, \\"loss\\": 0.$((9 - step - $2))}" >> $SWEEPR_METRICS; done
echo '{"step": 4, "loss": NaN, "top": Infinity, "note": "<img src=x>"}' >> $SWEEPR_METRICS
until [ -e $NOTES/speak ]; do sleep 0.05; done; echo "a later line"
until [ -e $NOTES/go ]; do sleep 0.05; done
[ "$1$2" = plain1 ] && [ ! -e $NOTES/mended ] && { echo "ValueError: $1"; exit 1; }
echo "{\\"accuracy\\": 0.${#1}$2}" >> $SWEEPR_METRICS; echo "<script>" > $SWEEPR_OUT/page.html
"""
expect.set_options(timeout=60_000)
stack, complaints, is_down = ExitStack(), [], False


def start(*arguments):
    process = subprocess.Popen([SWEEPR, *arguments], stderr=subprocess.PIPE, text=True)
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


def serve(address):
    server = start("serve", "--listen", address)
    return server, next(line.split()[1] for line in server.stderr if line.startswith("dashboard:"))


def tell_jobs(name):
    Path(os.environ["NOTES"], name).touch()


def on_console(message):
    # The browser itself logs each request that finds the coordinator down.
    if message.type == "error" and not (is_down and "net::ERR_" in message.text):
        complaints.append(message.text)


def open_page(browser, link, **options):
    page = browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options).new_page()
    page.on("console", on_console)
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: request.url.startswith(origin) or complaints.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else complaints.append(dialog.message))
    page.goto(link)
    return page


def click(page, name, role="link"):
    page.get_by_role(role, name=name, exact=True).first.click()


def keep(page, name):
    if folder := os.environ.get("SWEEPR_TEST_KEEP"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)


def submit_and_watch_a_cell_finish(page):
    expect(page.get_by_text("No sweeps yet")).to_be_visible()
    click(page, "Submit")
    editor = page.get_by_label("Sweep file")
    editor.fill(TOY)
    click(page, "Preview", "button")
    expect(page.get_by_text("toy: 1 job, 0 already done")).to_be_visible()
    keep(page, "submit")
    for source, refusal in [(TOY + "seds: 1", "sweep.yaml:4: unknown key"), ("command: [id]", "built-in tasks only")]:
        editor.fill(source)
        click(page, "Submit", "button")
        expect(page.get_by_role("alert")).to_contain_text(refusal)
    editor.fill(TOY)
    click(page, "Submit", "button")
    expect(page.get_by_text("no worker is connected")).to_be_visible()
    expect(page.locator(".grid a.queued")).to_have_text("○")

    page.evaluate("window.notReloaded = true")
    start("worker", "--cpus", "4", "--grace", "100ms")
    expect(page.locator(".grid a.succeeded")).to_have_text("✓")
    assert page.evaluate("window.notReloaded")


def follow_a_log_then_cancel_and_retry(page):
    Path("sweep.yaml").write_text(SWEEP)
    Path("job.sh").write_text(JOB)
    subprocess.run([SWEEPR, "submit", "sweep.yaml"], check=True)
    click(page, "Sweeps")
    click(page, "odd <b>name & #1")
    expect(page.locator(".grid a.running")).to_have_count(4)
    page.locator(".grid a").last.click()
    expect(page.get_by_label("Log", exact=True)).to_have_text(f"started {HOSTILE}")
    tell_jobs("speak")
    expect(page.get_by_label("Log", exact=True)).to_contain_text("a later line")
    click(page, "Workers")
    expect(page.get_by_text("4 of 4 CPUs in use")).to_be_visible()
    keep(page, "workers")

    page.goto(sweep)
    click(page, "Cancel", "button")
    expect(page.locator(".grid a.cancelled")).to_have_count(4)
    tell_jobs("go")
    click(page, "Retry", "button")
    expect(page.get_by_role("heading", name="exit status 1: ValueError: plain")).to_be_visible()
    expect(page.locator(".grid a.succeeded")).to_have_count(3)
    keep(page, "failure")


def watch_a_table_fill_in_and_trace_a_cell(page):
    click(page, "Tables")
    expect(page.locator(".paper")).to_contain_text("0.500 (1 of 2)")
    tell_jobs("mended")
    subprocess.run([SWEEPR, "retry", "odd <b>name & #1"], check=True)
    expect(page.locator(".paper strong")).to_have_text("0.505 ± 0.007")
    click(page, "Copy as LaTeX")
    expect(page.get_by_text("Copied")).to_be_visible()
    assert r"\textbf{0.505 $\pm$ 0.007}" in page.evaluate("navigator.clipboard.readText()")

    page.locator(".paper strong").click()
    expect(page.get_by_text("seed 1 0.51")).to_be_visible()
    expect(page.locator("a.id")).to_have_count(2)
    page.locator("a.id").first.click()
    with page.expect_download() as download:
        click(page, "page.html")
    assert Path(download.value.path()).read_text() == "<script>\n"
    return page.url


def filter_sort_and_hover(page):
    page.goto(f"{sweep}/jobs")
    page.get_by_label("Filter").fill("seed=1")
    page.keyboard.press("Enter")
    expect(page.locator("a.id")).to_have_count(2)
    click(page, "Parameters")
    expect(page.locator("th[aria-sort=ascending]")).to_have_text("Parameters")
    expect(page).to_have_url(re.compile("q=seed%3D1&sort=label"))
    expect(page.locator("tbody tr").first).to_contain_text(HOSTILE)
    page.goto(f"{sweep}/figures")
    page.locator(".figure path:has(title)").first.hover(force=True)
    expect(page.locator("#tip")).to_contain_text("step 1: 0.75 ± 0.071")


def run_a_query(page):
    click(page, "SQL")
    click(page, "How far each sweep has got")
    expect(page.get_by_role("heading", name="2 rows")).to_be_visible()
    page.get_by_label("Query").fill("DELETE FROM job")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_have_text("only reading is allowed")
    page.get_by_label("Query").fill("SELECT split, method FROM summary WHERE method LIKE '<%' LIMIT 1")
    click(page, "Run", "button")
    expect(page.get_by_role("cell", name=HOSTILE)).to_be_visible()
    with page.expect_download() as download:
        click(page, "Download all as CSV")
    assert Path(download.value.path()).read_text() == f"split,method\n'=1+1,{HOSTILE}\n"
    return page.url


def reconnect_after_a_restart(page):
    global is_down
    page.goto(origin)
    page.evaluate("window.notReloaded = true")
    is_down = True
    server.kill()
    server.wait()
    expect(page.locator("#connection")).to_contain_text("Disconnected")
    keep(page, "disconnected")
    serve(origin.removeprefix("http://"))
    Path("later.yaml").write_text("command: ['true']")
    subprocess.run([SWEEPR, "submit", "later.yaml"], check=True)
    expect(page.get_by_role("link", name="later")).to_be_visible()
    expect(page.locator("#connection")).to_be_hidden()
    is_down = False
    assert page.evaluate("window.notReloaded")


def visit_every_page_read_only_on_a_phone(browser, urls):
    link = subprocess.run([SWEEPR, "dashboard", "--read-only"], check=True, capture_output=True, text=True).stdout
    page = open_page(browser, link.strip(), viewport={"width": 360, "height": 700}, color_scheme="dark")
    tabs = [f"{sweep}{tab}" for tab in ("", "/tables", "/figures", "/curves", "/jobs")]
    for number, url in enumerate([origin, f"{origin}/workers", f"{origin}/submit", *tabs, *urls]):
        assert page.goto(url).ok
        expect(page.locator(".loading")).to_have_count(0)
        assert page.locator("main :is(script, img, b, form[method=post], .notice.bad)").count() == 0, url
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, url
        keep(page, f"phone-{number}")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()


with stack, sync_playwright() as playwright:
    server, link = serve("127.0.0.1:0")
    origin = link.split("/signin")[0]
    sweep = f"{origin}/sweeps/odd%20%3Cb%3Ename%20%26%20%231"
    browser = playwright.chromium.launch(executable_path=CHROMIUM)
    page = open_page(browser, link)
    submit_and_watch_a_cell_finish(page)
    follow_a_log_then_cancel_and_retry(page)
    job_url = watch_a_table_fill_in_and_trace_a_cell(page)
    filter_sort_and_hover(page)
    query_url = run_a_query(page)
    reconnect_after_a_restart(page)
    visit_every_page_read_only_on_a_phone(browser, [job_url, query_url])
    assert not complaints, complaints
