"""Signing in, proxies, the SQL console, and every page with hostile and long names."""

import http.client
import os
import re
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest
from lab import chart, check_accessibility, click, download, keep, on_screen, series, set_filter, texts
from playwright.sync_api import expect

HOSTILE = '<img src=x onerror=alert(1)>"{a|b}'
LONG = "model.encoder.attention.relative_position_max_distance"
SCRIPT = f"""
import json, os
p = json.load(open(os.environ["SWEEPR_PARAMS"]))
hostile = {HOSTILE!r}
print(hostile, ' href="/x')
with open(os.environ["SWEEPR_METRICS"], "a") as out:
    for step in (1, 2, 3):
        value = step * p["{LONG}"] / 100
        print(json.dumps({{"step": step, "val_acc " + hostile: value, "part": hostile}}), file=out)
        print(json.dumps({{"step": step, "val_acc " + hostile: value / 2, "part": "plain"}}), file=out)
        print(json.dumps({{"step": step, "validation/a_very_long_name_for_a_metric/loss": 1 - value}}), file=out)
picture = '<svg xmlns="http://www.w3.org/2000/svg" width="80" height="40">'
picture += '<script>alert(2)</script><circle r="30"/></svg>'
open(os.environ["SWEEPR_OUT"] + "/" + hostile + ".svg", "w").write(picture)
"""
SWEEP = f"""name: "odd <b>name & #1"
command: [python3, train.py, "${{args}}"]
zip: {{method: ['{HOSTILE}', "$${{x}}", "*"], {LONG}: [1, 2, 3]}}
objective: {{metric: validation/a_very_long_name_for_a_metric/loss, better: lower}}
figures: {{curve: {{x: step, series: [method, {LONG}], metric: validation/a_very_long_name_for_a_metric/loss}}}}
"""
PATH = "/sweeps/" + quote("odd <b>name & #1", safe="")
TABS = ["", "/leaderboard", "/explore", "/curves", "/compare", "/jobs", "/tables", "/figures", "/file"]


@pytest.fixture(scope="module")
def odd(shared_lab):
    shared_lab.write({"train.py": SCRIPT, "sweep.yaml": SWEEP})
    shared_lab.run("run", "sweep.yaml")
    shared_lab.serve()
    return shared_lab


TOO_WIDE = """[...document.querySelectorAll("main *")]
    .filter(element => element.scrollWidth > innerWidth && !element.closest(".scroll"))
    .map(element => element.outerHTML.slice(0, 60))"""


def all_paths(lab):
    [(job,)] = lab.sql("SELECT min(job) FROM jobs")
    declared = [f"{PATH}/declare?kind={kind}&q={LONG}<3" for kind in ("table", "curves", "parallel")]
    query = "/sql?q=" + quote("SELECT * FROM results")
    return ["/", *(PATH + tab for tab in TABS), *declared, f"/jobs/{job}", "/workers", query, "/submit"]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1360), ("dark", 1360), ("light", 360), ("dark", 360)])
def test_every_page_keeps_markup_as_text_fits_the_screen_and_is_accessible(odd, scheme, width):
    page = odd.open(viewport={"width": width, "height": 800}, color_scheme=scheme)
    for number, path in enumerate(all_paths(odd)):
        assert odd.visit(page, path).ok
        keep(page, f"page-{scheme}-{width}-{number:02}")
        assert page.locator("main :is(script, b, [onerror], .notice.bad)").count() == 0, path
        assert "cannot be drawn" not in page.content(), path
        assert page.evaluate("document.documentElement.scrollWidth") <= width, (path, page.evaluate(TOO_WIDE))
        # The four differ in colours and in what scrolls, so two of them cover both.
        if (scheme == "light") == (width > 360):
            check_accessibility(page)


def test_markup_stays_text_in_tips_legends_logs_and_yaml(odd):
    page = odd.open(f"{PATH}/explore")
    page.mouse.move(*on_screen(page, "scatter-1", series(page, "scatter-1", "settings")[0]["value"]))
    expect(page.locator("#tip")).to_contain_text(HOSTILE)
    odd.visit(page, f"{PATH}/curves")
    expect(page.locator(".legend")).to_contain_text(HOSTILE)
    page.mouse.move(*on_screen(page, "curve-0", [2, 0.98]))
    expect(page.locator("#tip")).to_contain_text("<img src=x")
    odd.visit(page, f"{PATH}/compare")
    expect(page.locator("#images th").last).to_have_text(f"{HOSTILE}.svg")
    page.wait_for_function("document.querySelector('main img').naturalWidth === 80")
    answer = page.request.get(page.locator("main img").first.evaluate("image => image.src"))
    assert (
        answer.headers["content-disposition"].startswith("attachment")
        and "sandbox" in answer.headers["content-security-policy"]
    )
    page.locator("#differences thead a").first.click()
    expect(page.get_by_label("Log", exact=True)).to_have_text(f'{HOSTILE} href="/x')

    for number in (1, 2, 3):
        odd.visit(page, f"{PATH}/declare?q={LONG}={number}")
        odd.write({"paper.yaml": SWEEP + page.locator("#yaml").inner_text()})
        assert odd.run("table", "paper.yaml", "--format", "csv").count("\n") == 2


def test_a_read_only_link_changes_nothing(odd):
    page = odd.open(link=odd.run("dashboard", "--read-only").strip())
    for path in all_paths(odd):
        assert odd.visit(page, path).ok
        assert page.locator("main form[method=post], main a[href*='submit?']").count() == 0, path
    for path in (f"{PATH}/cancel", f"{PATH}/retry", "/submit"):
        assert page.request.post(odd.origin + path, form={"source": "task: ood-train", "start": "yes"}).status == 403
    assert odd.sql("SELECT count(*) FROM revisions") == [(1,)]


def test_no_link_takes_rights_away_and_one_can_sign_out_and_in(odd):
    page = odd.open()
    read_only = odd.run("dashboard", "--read-only").strip()
    page.goto(read_only)
    expect(page.get_by_text("read-only")).to_have_count(0)
    page.goto(f"{odd.origin}/signin?key=1-expired&next=/workers")
    expect(page.get_by_role("heading", name="Workers", exact=True)).to_be_visible()

    click(page, "Sign out", "button")
    assert page.goto(odd.origin).status == 401
    check_accessibility(page)
    page.goto(read_only)
    expect(page.get_by_text("read-only")).to_be_visible()
    click(page, "Sign in")
    page.get_by_label("Token").fill(odd.environment["SWEEPR_TOKEN"])
    click(page, "Sign in", "button")
    expect(page.get_by_role("heading", name="Sweeps")).to_be_visible()
    expect(page.get_by_text("read-only")).to_have_count(0)


def test_signing_in_over_tls_gives_a_secure_cookie(lab):
    subject = ["-subj", "/CN=127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(
        [os.environ["OPENSSL"], "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject], cwd=lab.folder, check=True
    )
    lab.serve("--tls-cert", "cert.pem", "--tls-key", "key.pem")
    page = lab.open(link=re.sub(r"//[^:]+:", "//127.0.0.1:", lab.link), ignore_https_errors=True)
    expect(page.get_by_text("No sweeps yet")).to_be_visible()
    assert page.url.startswith("https:") and [cookie["secure"] for cookie in page.context.cookies()] == [True]


def test_latex_is_downloaded_where_there_is_no_clipboard(odd):
    page = odd.open(link=odd.link.replace("127.0.0.1", "lab.test"))
    page.goto(odd.origin.replace("127.0.0.1", "lab.test") + f"{PATH}/tables")
    assert page.evaluate("navigator.clipboard") is None
    assert rb"\begin{tabular}" in download(page, "Copy as LaTeX")[1]


@pytest.mark.parametrize(("prefix", "is_stripped"), [("/user/a/proxy/7979", True), ("/node/gpu1/7979", False)])
def test_every_link_stays_under_a_proxys_prefix(odd, prefix, is_stripped):
    strays = []

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(f"{prefix}/"):
                strays.append(self.path)
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            coordinator = http.client.HTTPConnection(odd.origin.removeprefix("http://"))
            path = self.path.removeprefix(prefix) if is_stripped else self.path
            coordinator.request(self.command, path, body, dict(self.headers))
            answer = coordinator.getresponse()
            self.send_response(answer.status)
            for name, value in answer.getheaders():
                if name != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.read())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        root = f"http://127.0.0.1:{proxy.server_port}{prefix}"
        page = odd.open(link=odd.link.replace(odd.origin, root))
        targets = "all => all.map(one => one.href ?? one.src ?? one.action)"
        for path in all_paths(odd):
            assert page.goto(root + path).ok
            links = page.locator("a, link, script, img, form").evaluate_all(targets)
            assert [link for link in links if not link.startswith(f"{root}/")] == [], path
        click(page, "Preview", "button")
        expect(page.locator("#preview")).to_be_visible()
        page.goto(f"{root}{PATH}/curves")
        set_filter(page, f"{LONG}=1")
        assert len(chart(page, "curve-0")["series"]) == 1
        page.close()
        proxy.shutdown()
    assert strays == []


def test_the_console_has_mathematics_names_its_mistakes_and_always_loads(odd):
    page = odd.open("/sql")

    def run(query):
        page.get_by_label("Query").fill(query)
        click(page, "Run", "button")

    run("SELECT sqrt(9), ln(1), median(column1), stdev(column1) FROM (VALUES (1), (2), (6), (NULL))")
    assert [float(text) for text in texts(page, ".answer tbody tr")[0]] == pytest.approx([3, 0, 2, 7**0.5])
    for query, words in [
        ('SELECT "meen" FROM summary', "no such column: meen"),
        ("SELECT lr FROM jobs", "params ->> 'lr'"),
    ]:
        run(query)
        expect(page.get_by_role("alert")).to_contain_text(words)

    slow = quote("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n")
    host, port = odd.origin.removeprefix("http://").split(":")
    request = (
        f"GET /sql?q={slow} HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {odd.environment['SWEEPR_TOKEN']}\r\n\r\n"
    )
    waiting = [socket.create_connection((host, int(port))) for _ in range(4)]
    for connection in waiting:
        connection.sendall(request.encode())
    odd.visit(page, "/sql")
    expect(page.get_by_role("heading", name="Schema")).to_be_visible()
    for connection in waiting:
        # None has been answered.
        with pytest.raises(BlockingIOError), connection:
            connection.recv(1, socket.MSG_DONTWAIT)
