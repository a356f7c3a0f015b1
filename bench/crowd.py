"""500 workers on loopback, as light clients of the real API: whether a lease is lost, and how long asking takes."""

import asyncio
import json
import random
import resource
import sqlite3
import subprocess
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any

from measuring import SWEEPR, print_head, print_row, run

WORKERS, JOBS, LEASE = 500, 10_000, "5s"
JOB_SECONDS = (1, 3)


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, token: str) -> None:
        self.reader, self.writer, self.token = reader, writer, token

    async def post(self, path: str, body: object) -> Any:
        text = json.dumps(body)
        head = f"POST /api/v1/{path} HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {self.token}\r\n"
        self.writer.write(f"{head}content-type: application/json\r\ncontent-length: {len(text)}\r\n\r\n{text}".encode())
        answer = (await self.reader.readuntil(b"\r\n\r\n")).decode().lower()
        content = await self.reader.readexactly(int(answer.split("content-length:")[1].split()[0]))
        if answer.split()[1] != "200":
            raise SystemExit(f"{path}: {content.decode()}")
        return json.loads(content)


async def work(address: dict[str, str], number: int, waits: list[float]) -> None:
    """Takes one job at a time until none is left, renewing its lease as often as a real worker does."""
    rng, capacity = random.Random(number), {"cpus": 1, "gpus": []}
    await asyncio.sleep(rng.random())
    link = Connection(*await asyncio.open_connection("127.0.0.1", address["url"].rsplit(":", 1)[1]), address["token"])
    worker = {"id": str(uuid.uuid4()), "host": f"node{number}", "capacity": capacity}
    held: list[str] = []
    ends = 0.0
    for sequence in range(1, 10**9):
        start, free = time.monotonic(), dict(capacity, cpus=1 - len(held))
        answer = await link.post("leases", {"worker": worker, "sequence": sequence, "held": held, "free": free})
        waits.append(time.monotonic() - start)
        if answer["assignments"]:
            held, ends = [answer["assignments"][0]["lease"]], time.monotonic() + rng.uniform(*JOB_SECONDS)
        if not held:
            return link.writer.close()
        await asyncio.sleep(min(answer["lease_ms"] / 4000, ends - time.monotonic()))
        if time.monotonic() >= ends:
            points = [{"metric": "accuracy", "labels": {}, "value": rng.random()}]
            report = {"sequence": 1, "log": "done\n", "points": points, "outcome": {"succeeded": {"artifacts": {}}}}
            await link.post(f"leases/{held.pop()}/reports", report)


async def crowd(address: dict[str, str]) -> list[float]:
    waits: list[float] = []
    await asyncio.gather(*(work(address, number, waits) for number in range(WORKERS)))
    return sorted(waits)


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, ".sweepr")
        Path(folder, "crowd.yaml").write_text(f"command: [/bin/true]\nseeds: {JOBS}\n")
        run([SWEEPR, "submit", "crowd.yaml", f"--home={home}"], folder)
        serve = [SWEEPR, "serve", f"--home={home}", "--listen=127.0.0.1:0", f"--lease={LEASE}"]
        with subprocess.Popen(serve, stderr=subprocess.DEVNULL) as server:
            try:
                while not (home / "address.json").exists() and server.poll() is None:
                    time.sleep(0.05)
                waits = asyncio.run(crowd(json.loads((home / "address.json").read_text())))
            finally:
                server.terminate()
        query = "SELECT sum(ending = 'succeeded'), sum(ending IS NOT 'succeeded') FROM attempt"
        results, lost = sqlite3.connect(home / "sweepr.db").execute(query).fetchone()
    print_head("workers", "results", "leases lost", "lease requests", "median, ms", "p99, ms", "slowest, ms")
    quantiles = (f"{1000 * waits[int(share * (len(waits) - 1))]:.1f}" for share in [0.5, 0.99, 1])
    print_row(WORKERS, f"{results:,}", lost, f"{len(waits):,}", *quantiles)


if __name__ == "__main__":
    main()
