"""Times every page of the dashboard on a sweep of 100,000 jobs with 10 million curve points.

The sweep is submitted as usual. Its results are made up and written straight into the database, since only reading
them is measured.
"""

import argparse
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from urllib.parse import quote

TOKEN = "benchmark"
TARGET_MS, TARGET_BYTES = 300, 1_000_000
REPEATS = 20
SWEEP = f"""
name: large
command: ["true", "${{args}}"]
seeds: 10
grid:
  split: {[f"split{n}" for n in range(10)]}
  method: {[f"method{n}" for n in range(10)]}
  width: {list(range(100))}
tables:
  main: {{rows: [method, width], columns: [split], metrics: [loss], better: lower}}
figures:
  widths: {{x: width, series: [method], where: {{split: split0}}, metric: loss}}
  training: {{x: step, series: [method], where: {{split: split0, width: 0}}, metric: loss}}
"""
FILL = """
INSERT INTO attempt (lease, job, number, revision, worker, host, device, share, ended_at, ending, error)
SELECT id, id, 1, 1, '', 'node' || (random() & 63), 'cpu', '{"cpus": 1}', strftime('%Y-%m-%dT%H:%M:%fZ'),
    iif(id LIKE '%00', 'failed', 'succeeded'), iif(id LIKE '%00', 'exit status 1: out of memory', NULL) FROM job;
UPDATE job SET (state, attempts, error) = (SELECT ending, 1, error FROM attempt WHERE attempt.job = job.id);
INSERT INTO result SELECT job, lease, '{}', random() & 1023 FROM attempt WHERE ending = 'succeeded';
INSERT INTO log (attempt, text) SELECT id, 'a line of the log' FROM attempt;
INSERT INTO series (job, metric, labels, value, attempt) SELECT job, 'loss', '{}', (random() & 1023) / 1e3, 1
FROM membership;
WITH RECURSIVE steps (step) AS (SELECT 1 UNION ALL SELECT step + 1 FROM steps WHERE step < 100)
INSERT INTO point SELECT id, step, value + 10.0 / step FROM series CROSS JOIN steps;
UPDATE setting SET is_stale = 1;
"""


def fetch(url: str) -> tuple[float, bytes]:
    """Milliseconds, and the page."""
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {TOKEN}"})
    start = time.perf_counter()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        page: bytes = response.read()
    return (time.perf_counter() - start) * 1000, page


def measure(origin: str, path: str) -> bool:
    """Prints one row, and says whether the page meets its targets."""
    start = time.perf_counter()
    answers = [fetch(origin + path)]
    while b'class="empty loading"' in answers[-1][1]:
        time.sleep(0.1)
        answers.append(fetch(origin + path))
    complete = (time.perf_counter() - start) * 1000
    answers += [fetch(origin + path) for _ in range(REPEATS)]
    times, size = [ms for ms, _ in answers], max(len(page) for _, page in answers)
    row = f"{statistics.median(times):.0f} | {max(times):.0f} | {complete:.0f} | {size / 1000:.0f}"
    print(f"| `{path[:52]}` | {row} |", flush=True)
    return max(times) <= TARGET_MS and size < TARGET_BYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweepr", type=Path)
    sweepr = parser.parse_args().sweepr.resolve()
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "SWEEPR_HOME": f"{folder}/home", "SWEEPR_TOKEN": TOKEN, "SWEEPR_URL": ""}
        Path(folder, "large.yaml").write_text(SWEEP)
        subprocess.run([sweepr, "submit", "large.yaml"], cwd=folder, env=environment, check=True)
        database = sqlite3.connect(f"{folder}/home/sweepr.db")
        database.executescript(f"BEGIN; {FILL} COMMIT;")
        jobs, points, job = database.execute(
            "SELECT count(*), (SELECT count(*) FROM point), max(id) FROM job"
        ).fetchone()
        database.close()

        command = [str(sweepr), "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
            try:
                origin = next(iter(server.stderr or [])).split()[-1]
                # This waits for the summaries that the made-up results lack.
                fetch(f"{origin}/sql")
                tabs = ["", "/tables", "/tables?table=main&page=3", "/figures", "/curves", "/curves?q=width%3D7&page=5"]
                lists = ["", "?page=990", "?q=seed%3D3+method7", "?state=failed", "?sort=time&page=500"]
                lists += ["?sort=attempts&down=true", "?sort=label&page=990", "?cell=500.5.main"]
                paths = [
                    "/",
                    *(f"/sweeps/large{tab}" for tab in tabs),
                    *(f"/sweeps/large/jobs{view}" for view in lists),
                ]
                paths += [f"/jobs/{job}", "/workers", "/submit", "/sql?q=" + quote("SELECT * FROM curves")]
                print(f"{jobs} jobs, {points} points\n")
                print("| page | median ms | slowest ms | first complete, ms | kB |\n|---|--:|--:|--:|--:|")
                met = [measure(origin, path) for path in paths]
            finally:
                server.terminate()
    sys.exit(0 if all(met) else f"{met.count(False)} pages miss a target")


if __name__ == "__main__":
    main()
