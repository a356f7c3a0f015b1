"""This build against another, in turn, on the 3 + 3 models of width 64 in sweeps/cpu/ood-scan.yaml."""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import median

from measuring import SWEEPR, print_head, print_row, run

ARCHITECTURES = {
    "transformer": dict(layers=2, heads=4, dropout=0.05, lr=2e-3),
    "gru": dict(layers=1, lr=3e-3),
}
WHOLE = "the whole of `sweepr run`"
JOB_SECONDS = "SELECT params ->> 'arch', sum(seconds) FROM jobs GROUP BY 1"


def measure(sweepr: str, options: argparse.Namespace) -> dict[str, float]:
    """The seconds of the whole run, and those of each architecture's jobs together."""
    stage = {
        "task": "ood-train",
        "params": dict(split="mcd1", dim=64, encoder="plain", batch=32, bucket=True, warmup_epochs=0, decay="cosine"),
        "grid": {"member": list(range(options.members)), "epochs": [options.epochs]},
        "cases": [{"arch": arch, "params": params} for arch, params in ARCHITECTURES.items()],
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bench.yaml").write_text(json.dumps({"seeds": [42], "stages": {"train": stage}}))
        command = [sweepr, "run", "bench.yaml", "--home=home", f"--cpus={options.cpus}", "--listen=127.0.0.1:0"]
        seconds = {WHOLE: run(command, folder).seconds}
        answer = run([sweepr, "sql", JOB_SECONDS, "--home=home", "--format=csv"], folder)
    for line in answer.output.splitlines()[1:]:
        arch, total = line.split(",")
        seconds[f"its {arch} jobs"] = float(total)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other build's sweepr, with its sweepr-train beside it")
    parser.add_argument("--members", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=25)
    parser.add_argument("--cpus", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    other = str(options.other.resolve())
    rounds = []
    for index in range(options.repeats):
        # They take turns to go first.
        order = [SWEEPR, other] if index % 2 == 0 else [other, SWEEPR]
        seconds = {sweepr: measure(sweepr, options) for sweepr in order}
        rounds.append((seconds[SWEEPR], seconds[other]))
    print_head("seconds", "this build", "the other", "ratio", "in each round")
    for name in rounds[0][0]:
        ratios = [theirs[name] / ours[name] for ours, theirs in rounds]
        print_row(
            name,
            f"{median(ours[name] for ours, _ in rounds):.1f}",
            f"{median(theirs[name] for _, theirs in rounds):.1f}",
            f"{median(ratios):.2f}×",
            ", ".join(f"{ratio:.2f}" for ratio in ratios),
        )


if __name__ == "__main__":
    main()
