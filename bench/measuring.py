"""What the benchmarks share."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent
SWEEPR = os.environ.get("SWEEPR", str(BENCH.parent / "target/release/sweepr"))


@dataclass
class Finished:
    output: str
    seconds: float
    peak_megabytes: float


def run(command: list[str], folder: str | None = None) -> Finished:
    """The peak is that of the process or of a child that it waited for, whichever is greater."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.monotonic()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.monotonic() - start, os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise SystemExit(f"{' '.join(command)} failed:\n{errors.read()}")
        return Finished(output.read(), seconds, usage.ru_maxrss * 1024 / 1e6)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" + "|--:" * (len(titles) - 1) + "|")
