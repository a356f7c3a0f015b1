"""2,000 jobs through real processes, while workers and coordinator are killed, frozen and cut off."""

import argparse
import contextlib
import os
import random
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

JOBS, WORKERS, LEAST_SIGNALS = 2000, 4, 100
SWEEP = f"command: [sh, job.sh, '${{seed}}']\nseeds: {JOBS}\n"
JOB = """
echo $$ >> $SOAK/started; echo "job $1"
sleep 0.$(($1 % 9 + 1))
echo $1 > $SWEEPR_OUT/seed; echo "{\\"step\\": 1, \\"square\\": $(($1 * $1))}" >> $SWEEPR_METRICS
"""
WRONG = """
SELECT count(*) FROM jobs WHERE state <> 'succeeded'
    OR (SELECT count(*) FROM attempt WHERE attempt.job = jobs.job AND ending = 'succeeded') <> 1
    OR (SELECT group_concat(value = seed * seed) FROM series WHERE series.job = jobs.job) IS NOT '1'
    OR (SELECT artifacts ->> '$.seed.size' FROM result WHERE result.job = jobs.job) IS NOT length(seed) + 1
"""


class Cable:
    """Forwards the workers' connections to the coordinator, until it is cut."""

    def __init__(self, port: int) -> None:
        self.target, self.listener = port, socket.create_server(("127.0.0.1", 0))
        self.port: int = self.listener.getsockname()[1]
        self.open: set[socket.socket] = set()
        self.cut_until = 0.0
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        while True:
            near, _ = self.listener.accept()
            try:
                if time.monotonic() < self.cut_until:
                    raise ConnectionError
                far = socket.create_connection(("127.0.0.1", self.target))
            except OSError:
                near.close()
                continue
            for source, sink in ((near, far), (far, near)):
                self.open.add(source)
                threading.Thread(target=self.pump, args=(source, sink), daemon=True).start()

    def pump(self, source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
        self.open.discard(source)
        source.close()

    def cut(self, seconds: float) -> None:
        self.cut_until = time.monotonic() + seconds
        for connection in list(self.open):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class Service:
    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self.command, self.environment, self.thaws_at = command, environment, 0.0
        self.process = self.start()

    def start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(self.command, env=self.environment, stderr=subprocess.DEVNULL)

    def kill_and_restart(self) -> None:
        self.process.kill()
        self.process.wait()
        self.process, self.thaws_at = self.start(), 0.0

    def freeze(self, seconds: float) -> None:
        self.process.send_signal(signal.SIGSTOP)
        self.thaws_at = time.monotonic() + seconds

    def thaw_if_due(self) -> None:
        if 0 < self.thaws_at <= time.monotonic():
            self.process.send_signal(signal.SIGCONT)
            self.thaws_at = 0.0

    def stop(self) -> None:
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        self.process.wait()


def survivors(folder: str) -> int:
    """Everything that the soak started, directly or not, has its folder in its environment."""
    count = 0
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            count += f"SOAK={folder}".encode() in environment.read_bytes().split(b"\0")
    return count


def strike(rng: random.Random, coordinator: Service, workers: list[Service], cable: Cable) -> str:
    if rng.random() < 0.05:
        cable.cut(rng.uniform(0.5, 3))
        return "cut connections"
    name, victim = ("coordinator", coordinator) if rng.random() < 0.25 else ("worker", rng.choice(workers))
    if victim.thaws_at or rng.random() < 0.6:
        victim.kill_and_restart()
        return f"{name} kills"
    victim.freeze(rng.uniform(0.5, 4))
    return f"{name} freezes"


def soak(sweepr: str, folder: str, rng: random.Random) -> Counter[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    cable = Cable(port)
    local = {**os.environ, "SOAK": folder, "SWEEPR_TOKEN": "soak", "SWEEPR_HOME": f"{folder}/home", "SWEEPR_URL": ""}
    remote = {**local, "SWEEPR_URL": f"http://127.0.0.1:{cable.port}"}
    subprocess.run([sweepr, "submit", f"{folder}/code/soak.yaml"], env=local, check=True)

    faults: Counter[str] = Counter()
    coordinator = Service([sweepr, "serve", "--listen", f"127.0.0.1:{port}", "--lease", "2s"], local)
    workers = [Service([sweepr, "worker", "--cpus", "4", "--dir", f"{folder}/w{n}"], remote) for n in range(WORKERS)]
    try:
        with contextlib.closing(sqlite3.connect(f"{folder}/home/sweepr.db", timeout=60)) as database:
            while database.execute("SELECT count(*) FROM job WHERE state IN ('queued', 'running')").fetchone()[0]:
                faults[strike(rng, coordinator, workers, cable)] += 1
                time.sleep(rng.uniform(0.2, 1.2))
                for service in [coordinator, *workers]:
                    service.thaw_if_due()
    finally:
        coordinator.process.send_signal(signal.SIGCONT)
        for service in [*workers, coordinator]:
            service.stop()
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweepr", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "code").mkdir()
        Path(folder, "code/soak.yaml").write_text(SWEEP)
        Path(folder, "code/job.sh").write_text(JOB)
        start = time.monotonic()
        faults = soak(str(args.sweepr.resolve()), folder, random.Random(args.seed))
        with contextlib.closing(sqlite3.connect(f"{folder}/home/sweepr.db")) as database:
            queries = ("SELECT count(*) FROM result", WRONG, "PRAGMA integrity_check")
            results, wrong, integrity = (database.execute(query).fetchone()[0] for query in queries)
        executions, left = len(Path(folder, "started").read_text().split()), survivors(folder)

    print(
        f"{time.monotonic() - start:.0f} s; " + ", ".join(f"{count} {kind}" for kind, count in sorted(faults.items()))
    )
    print(f"{executions} executions, {results} results, {wrong} wrong; {left} processes left; integrity: {integrity}")
    cuts = faults["cut connections"]
    if cuts == 0 or faults.total() - cuts < LEAST_SIGNALS:
        sys.exit("there were too few faults to count; try another --seed")
    sys.exit(0 if (results, wrong, left, integrity) == (JOBS, 0, 0, "ok") else "the soak failed")


if __name__ == "__main__":
    main()
