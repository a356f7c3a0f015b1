"""Jobs a second on 2 slots: sweepr, which stores every result durably, against xargs, HyperQueue and Optuna."""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

from measuring import BENCH, SWEEPR, Finished, print_head, print_row, run

JOBS = 5000
# Optuna's rate only falls as a study grows, so fewer trials are in its favour.
PEERS = {"xargs": JOBS, "hyperqueue": JOBS, "optuna": 1000}


def sweep(jobs: int) -> Finished:
    """The whole command, from reading the file to printing the table. It fails unless every job succeeds."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "true.yaml").write_text(f"command: [/bin/true]\nseeds: {jobs}\n")
        return run([SWEEPR, "run", "true.yaml", "--cpus=2", "--home=.sweepr", "--listen=127.0.0.1:0"], folder)


def peer_rate(name: str, jobs: int) -> float:
    return jobs / float(
        run([sys.executable, str(BENCH / "peers/orchestrators.py"), name, str(jobs)]).output.split()[-1]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    rounds = [
        {"sweepr": JOBS / sweep(JOBS).seconds} | {name: peer_rate(name, jobs) for name, jobs in PEERS.items()}
        for _ in range(parser.parse_args().repeats)
    ]
    print_head("/bin/true through", "jobs a second", "sweepr's ratio to it")
    for name in rounds[0]:
        ratio = median(rates["sweepr"] / rates[name] for rates in rounds)
        print_row(name, f"{median(rates[name] for rates in rounds):,.0f}", f"{ratio:.2f}×")

    print_head("jobs", "ms a job", "peak MB, coordinator and worker together")
    for jobs in [10_000, 100_000]:
        finished = sweep(jobs)
        print_row(f"{jobs:,}", f"{1000 * finished.seconds / jobs:.2f}", f"{finished.peak_megabytes:.0f}")


if __name__ == "__main__":
    main()
