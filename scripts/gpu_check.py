"""Runs the GPU tests, the quickstart and the training benchmark in under 10 minutes, and writes one report.

It needs the programs that `make gpu-check-programs` leaves, and a Python with the pinned torch. It needs no Rust.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SECONDS_IN_ALL = 570
LINES_KEPT = 150


@dataclass
class Step:
    title: str
    command: list[str]
    # The most that it may take, so that a hang leaves time for the others.
    seconds: int


@dataclass
class Outcome:
    step: Step
    verdict: str
    seconds: float
    output: str


def steps(programs: Path) -> list[Step]:
    sweepr = str(programs / "sweepr")
    quickstart = [sweepr, "run", str(ROOT / "sweeps/quickstart.yaml"), "--set", "resources.gpus=0.25"]
    return [
        Step("doctor", [sweepr, "doctor"], 60),
        Step("models against the CPU's", [str(programs / "gpu"), "--nocapture"], 120),
        Step("jobs on the GPU", [str(programs / "gpu_jobs"), "--nocapture"], 180),
        Step("quickstart", quickstart, 120),
        Step("the benchmark's data", [sweepr, "data", "fetch", "scan-mcd"], 30),
        Step(
            "training benchmark",
            [sys.executable, str(ROOT / "bench/training.py"), "--device=cuda", "--repeats=1"],
            SECONDS_IN_ALL,
        ),
    ]


def set_up_environment(programs: Path, folder: Path) -> None:
    for package in ["torch", "numpy", "safetensors"]:
        if find_spec(package) is None:
            version = (ROOT / ".torch-version").read_text().strip()
            sys.exit(f"{sys.executable} has no {package}; install torch=={version}, numpy and safetensors")
    torch_folder = os.environ.get("SWEEPR_TORCH") or distribution("torch").locate_file("torch")
    libraries = [f"{torch_folder}/lib", *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    os.environ.update(
        LD_LIBRARY_PATH=":".join(libraries),
        SWEEPR=str(programs / "sweepr"),
        SWEEPR_DATA=os.path.abspath(os.environ.get("SWEEPR_DATA") or ROOT / "target/data"),
        SWEEPR_HOME=str(folder / "home"),
        SWEEPR_TEST_PROGRAM=str(programs / "sweepr"),
        SWEEPR_TEST_PYTHON=sys.executable,
        SWEEPR_TEST_REPOSITORY=str(ROOT),
        SWEEPR_TORCH=str(torch_folder),
        SWEEPR_URL="",
    )


def require_gpu(programs: Path) -> None:
    doctor = subprocess.run([programs / "sweepr", "doctor", "--format=json"], capture_output=True, text=True)
    if not doctor.stdout:
        sys.exit(f"sweepr does not start: {doctor.stderr}")
    for check in json.loads(doctor.stdout):
        if check["check"] == "GPUs" and check["state"] != "ok":
            sys.exit(f"this needs a GPU, and `sweepr doctor` finds none that works: {check['found']}")


def run(step: Step, folder: Path, seconds: float) -> Outcome:
    start = time.monotonic()
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(step.command, cwd=folder, stdout=output, stderr=output, start_new_session=True)
        try:
            status = process.wait(seconds)
            verdict = "passed" if status == 0 else f"FAILED with status {status}"
        except subprocess.TimeoutExpired:
            verdict = "FAILED: out of time"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        output.seek(0)
        lines = output.read().splitlines()
    # The link signs in, and the report is meant to be passed on.
    kept = [line for line in lines if "/signin?key=" not in line][-LINES_KEPT:]
    return Outcome(step, verdict, time.monotonic() - start, "\n".join(kept))


def report(outcomes: list[Outcome]) -> str:
    lines = ["# sweepr on a GPU", "", "| step | outcome | seconds |", "|---|---|--:|"]
    for outcome in outcomes:
        skipped = outcome.output.count("SKIPPED ")
        verdict = f"{outcome.verdict}, {skipped} skipped" if skipped else outcome.verdict
        lines.append(f"| {outcome.step.title} | {verdict} | {outcome.seconds:.0f} |")
    for outcome in outcomes:
        lines += ["", f"## {outcome.step.title}", "", "````", outcome.output, "````"]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=ROOT / "dist/gpu-check")
    parser.add_argument("--report", type=Path, default=ROOT / "dist/gpu-check.md")
    options = parser.parse_args()
    programs = options.programs.resolve()
    if not (programs / "sweepr").is_file():
        sys.exit(f"{programs} has no sweepr; run `make gpu-check-programs` where there is Rust, and copy it here")

    deadline = time.monotonic() + SECONDS_IN_ALL
    outcomes = []
    with tempfile.TemporaryDirectory() as name:
        set_up_environment(programs, Path(name))
        require_gpu(programs)
        options.report.parent.mkdir(parents=True, exist_ok=True)
        for step in steps(programs):
            outcomes.append(run(step, Path(name), min(step.seconds, deadline - time.monotonic())))
            print(f"{step.title}: {outcomes[-1].verdict}", flush=True)
            options.report.write_text(report(outcomes))
    print(f"the report is in {options.report}")
    sys.exit(any(outcome.verdict != "passed" for outcome in outcomes))


if __name__ == "__main__":
    main()
