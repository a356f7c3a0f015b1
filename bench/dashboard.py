"""Times the dashboard in Chromium, while a worker holds leases that last 2 seconds.

The sweeps are submitted as usual. Their results are made up and written straight into the database, since only reading
them is measured. Each time is of a first visit: a new coordinator, and an empty tab with an empty cache.
"""

import argparse
import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from measuring import SWEEPR, print_head, print_row
from playwright.sync_api import Browser, Page, sync_playwright

TOKEN = "benchmark"
TARGET_MS = 1000
HELD_JOBS = 4
SWEEPS = {
    "board": f"""seeds: 5
grid: {{lr: {[10 ** (-n / 4) for n in range(20)]}, width: {[16 * n for n in range(1, 26)]}, method: [a, b, c, d]}}""",
    "long": f"seeds: 1\ngrid: {{width: {list(range(200))}}}",
    "large": f"""seeds: 10
grid:
  split: {[f"split{n}" for n in range(10)]}
  method: {[f"method{n}" for n in range(10)]}
  width: {list(range(100))}
tables:
  main: {{rows: [method, width], columns: [split], metrics: [loss], better: lower}}
figures:
  widths: {{x: width, series: [method], where: {{split: split0}}, metric: loss}}
  training: {{x: step, series: [method], where: {{split: split0, width: 0}}, metric: loss}}""",
}
# Each sweep's metrics, and the steps of each curve.
CURVES = {"board": (["val_acc", "test_acc", "loss"], 50), "long": (["loss"], 10_000), "large": (["loss"], 100)}
FINISH = """
INSERT INTO attempt (lease, job, number, revision, worker, host, device, share, ended_at, ending, error)
SELECT id, id, 1, 1, '', 'node' || (random() & 63), 'cpu', '{"cpus": 1}', strftime('%Y-%m-%dT%H:%M:%fZ'),
    iif(rank % 250 = 249, 'failed', 'succeeded'), iif(rank % 250 = 249, 'exit status 1: out of memory', NULL)
FROM (SELECT job AS id, position AS rank FROM membership);
UPDATE job SET (state, attempts, error) = (SELECT ending, 1, error FROM attempt WHERE attempt.job = job.id);
INSERT INTO result SELECT job, lease, '{}', random() & 1023 FROM attempt WHERE ending = 'succeeded';
INSERT INTO log (attempt, text) SELECT id, 'a line of the log' FROM attempt;
UPDATE setting SET is_stale = 1;
"""
SERIES = """
INSERT INTO series (job, metric, labels, value, attempt)
SELECT job, ?, '{}', (params ->> 'width') / 500.0 + (random() & 1023) / 1e4, 1
FROM membership JOIN revision ON revision.id = membership.revision WHERE sweep = ?
"""
POINTS = """
WITH RECURSIVE steps (step) AS (SELECT 1 UNION ALL SELECT step + 1 FROM steps WHERE step < ?1)
INSERT INTO point SELECT id, step, value + (?1 - step) * (random() & 1023) / 1e4 / ?1
FROM series CROSS JOIN steps WHERE id > ?2
"""
# Milliseconds since the visit began, once the page is whole, every plot is drawn, and a frame has followed.
READY = """async () => {
    const frame = () => new Promise(requestAnimationFrame);
    while (document.querySelector(".loading, .chart:not(:has(canvas))")) await frame();
    await frame();
    await frame();
    return performance.now();
}"""


@dataclass
class Visit:
    title: str
    path: str
    # What must be on the page, and how many.
    expected: tuple[str, int] | None = None
    has_target: bool = False


VISITS = [
    Visit("the leaderboard of 10,000 jobs", "/sweeps/board/leaderboard", ("tr.setting", 50), True),
    Visit("the same at the best step", "/sweeps/board/leaderboard?at=best", ("tr.setting", 50), True),
    Visit("200 curves of 10,000 steps", "/sweeps/long/curves?top=200", (".legend li", 200), True),
    Visit("Explore, with 10,000 jobs", "/sweeps/board/explore", (".chart", 4)),
    Visit("their jobs, filtered and sorted by a metric", "/sweeps/board/jobs?q=val_acc>0.5&sort=loss", ("a.id", 100)),
    Visit("their overview", "/sweeps/board"),
    Visit("their curves", "/sweeps/board/curves"),
    Visit("two of their settings compared", "/sweeps/board/compare"),
    Visit("their file", "/sweeps/board/file"),
    Visit("the leaderboard of 100,000 jobs", "/sweeps/large/leaderboard", ("tr.setting", 50)),
    Visit("their overview", "/sweeps/large"),
    Visit("their jobs", "/sweeps/large/jobs?page=990", ("a.id", 100)),
    Visit("their table of 10,000 cells", "/sweeps/large/tables"),
    Visit("their figures", "/sweeps/large/figures", (".figure svg", 2)),
    Visit("a query", "/sql?q=" + quote("SELECT * FROM curves")),
]


def sweepr(folder: Path, *arguments: str) -> None:
    subprocess.run([SWEEPR, *arguments], cwd=folder, check=True, capture_output=True)


def fill(folder: Path) -> None:
    for name, keys in SWEEPS.items():
        (folder / f"{name}.yaml").write_text(f'command: ["true", {name}, "${{args}}"]\n{keys}\n')
        sweepr(folder, "submit", f"{name}.yaml")
    with closing(sqlite3.connect(folder / ".sweepr/sweepr.db")) as database:
        database.executescript(f"BEGIN; {FINISH} COMMIT;")
        for name, (metrics, steps) in CURVES.items():
            (last,) = database.execute("SELECT coalesce(max(id), 0) FROM series").fetchone()
            database.executemany(SERIES, [(metric, name) for metric in metrics])
            database.execute(POINTS, (steps, last))
        database.commit()
    # This also has the summaries computed that the made-up results lack.
    (folder / "held.yaml").write_text(f'command: [sleep, "3600.${{seed}}"]\nseeds: {HELD_JOBS}\n')
    sweepr(folder, "submit", "held.yaml")


def count_attempts(folder: Path, condition: str) -> int:
    with closing(sqlite3.connect(folder / ".sweepr/sweepr.db")) as database:
        return int(database.execute(f"SELECT count(*) FROM attempt WHERE {condition}").fetchone()[0])


@contextmanager
def coordinator(folder: Path) -> Iterator[str]:
    """With a worker whose jobs have started. Gives its address."""
    with ExitStack() as stack:

        def start(*arguments: str) -> subprocess.Popen[str]:
            process = subprocess.Popen([SWEEPR, *arguments], cwd=folder, stderr=subprocess.PIPE, text=True)
            stack.callback(process.wait)
            stack.callback(process.terminate)
            return process

        server = start("serve", "--listen", "127.0.0.1:0", "--lease", "2s")
        origin = next(iter(server.stderr or [])).split()[-1]
        start("worker", "--cpus", str(HELD_JOBS), "--grace", "100ms")
        while count_attempts(folder, "ending IS NULL") < HELD_JOBS:
            time.sleep(0.1)
        yield origin


@contextmanager
def empty_tab(browser: Browser) -> Iterator[Page]:
    with browser.new_context(viewport={"width": 1360, "height": 900}) as context:
        page = context.new_page()
        # Chromium goes on starting the new window's processes, which would take a core from the visit.
        time.sleep(1)
        yield page


def measure(browser: Browser, folder: Path, visit: Visit, pictures: Path | None) -> float:
    with empty_tab(browser) as page, coordinator(folder) as origin:
        page.context.request.get(f"{origin}/signin?key={TOKEN}&next=/static/icon.svg")
        page.goto(origin + visit.path)
        milliseconds = float(page.evaluate(READY))
        if visit.expected and page.locator(visit.expected[0]).count() != visit.expected[1]:
            raise SystemExit(f"{visit.path} does not show {visit.expected}")
        if pictures:
            page.screenshot(path=pictures / f"{VISITS.index(visit):02}-light.png", full_page=True)
            page.emulate_media(color_scheme="dark")
            page.set_viewport_size({"width": 360, "height": 800})
            page.wait_for_timeout(1000)
            page.screenshot(path=pictures / f"{VISITS.index(visit):02}-dark.png", full_page=True)
        return milliseconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--pictures", type=Path, help="a folder for a picture of each page")
    options = parser.parse_args()
    os.environ.update(SWEEPR_TOKEN=TOKEN, SWEEPR_URL="", SWEEPR_HOME=".sweepr")
    missed = []
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        fill(folder)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-proxy-server"])
        print_head("page", "ready, median ms", "slowest")
        for visit in VISITS:
            times = []
            for repeat in range(options.repeats):
                times.append(measure(browser, folder, visit, options.pictures if repeat == 0 else None))
            print_row(visit.title, f"{statistics.median(times):,.0f}", f"{max(times):,.0f}")
            if visit.has_target and max(times) > TARGET_MS:
                missed.append(visit.title)
        lost = count_attempts(folder, "ending = 'lost'")
    print(f"\nleases lost: {lost}")
    sys.exit(f"missed: {', '.join(missed) or 'no lease lost'}" if missed or lost else 0)


if __name__ == "__main__":
    main()
