"""sweepr's trainer against three ways to use PyTorch, in turn, on the same model, data, batch size and threads."""

import argparse
import json
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from measuring import BENCH, SWEEPR, print_head, print_row, run

Settings = dict[str, Any]
PEERS = ["stock", "`--bucket`", "`--compile`"]

# `--bucket` sorts this many batches together, so it is given at least as many.
POOL = 20
MODELS: dict[str, Settings] = {
    "transformer, paper size": dict(arch="transformer", dim=384, layers=6, heads=6, dropout=0.25, batch=50),
    "GRU, paper size": dict(arch="gru", dim=384, layers=2, dropout=0.1, batch=256),
    "transformer, width 64": dict(arch="transformer", dim=64, layers=2, heads=4, dropout=0.1, batch=64),
    "GRU, width 64": dict(arch="gru", dim=64, layers=1, dropout=0.1, batch=64),
    "meta-ICL, paper size": dict(M=25, dim=512, layers=8, heads=8, dropout=0.1, batch=5),
    "meta-ICL, width 128": dict(M=10, dim=128, layers=4, heads=8, dropout=0.1, batch=5),
}
DECODING = "decoding"


@dataclass
class Figures:
    examples_a_second: float
    peak_megabytes: float


# Under "sweepr", and under those of `PEERS` that the work has.
Round = dict[str, Figures]


def operations(model: Settings, lengths: list[float]) -> float:
    """The floating-point operations that training on one example takes without padding: 6 for each multiplication."""
    (source, target, short), dim, layers = lengths, model["dim"], model["layers"]
    if "M" in model:
        tokens = source + 1 + short
        return float(6 * layers * tokens * (12 * dim**2 + model["M"] * tokens * dim))
    if model["arch"] == "gru":
        return float(6 * dim**2 * (source * 4.5 * layers + target * (6 * layers + 5)))
    attention = 2 * source**2 + target**2 + 2 * source * target
    return float(6 * layers * (14 * dim**2 * (source + target) + attention * dim))


@dataclass
class Bench:
    device: str
    threads: int

    def peer(self, study: str, options: Settings, *flags: str) -> tuple[Any, float]:
        options = dict(options, device=self.device, threads=self.threads)
        words = [f"--{'rollout' if name == 'M' else name}={value}" for name, value in options.items()]
        finished = run([sys.executable, str(BENCH / "peers/baseline.py"), study, *words, *flags])
        return json.loads(finished.output), finished.peak_megabytes

    def ours(self, stages: Settings) -> tuple[str, float]:
        """What the last stage's job prints, and its memory."""
        resources = {"cpus": self.threads, "gpus": int(self.device != "cpu")}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "bench.yaml").write_text(json.dumps({"resources": resources, "stages": stages}))
            for index, stage in enumerate(stages, 1):
                verb = "exec" if index == len(stages) else "run"
                finished = run([SWEEPR, verb, "bench.yaml", "--home", "home", "--only", f"stage={stage}"], folder)
        return finished.output, finished.peak_megabytes

    def our_seconds(self, task: str, params: Settings) -> tuple[float, float]:
        """Of the last epoch, or of the steps since the last validation."""
        same_model = {"split": "mcd1", "bias": True, "init": "pytorch", "keep": "last"}
        log, memory = self.ours({"train": {"task": task, "params": same_model | params}})
        return float(re.findall(r"trained for ([\d.]+) s", log)[-1]), memory

    def epochs(self, model: Settings) -> Round:
        """The last epoch is timed. On a GPU or with the compiler, there is one before it as a warm-up."""
        is_large = model["dim"] > 64
        epochs, examples = 1 if self.device == "cpu" else 2, model["batch"] * POOL * (1 if is_large else 3)
        seconds, memory = self.our_seconds(
            "ood-train", dict(model, encoder="plain", epochs=epochs, train_examples=examples, test_examples=1)
        )
        figures = {"sweepr": Figures(examples / seconds, memory)}
        for peer, flags in zip(PEERS, [[], ["--bucket"], ["--bucket", "--compile"]], strict=True):
            limit = examples // 4 if is_large and not flags and self.device == "cpu" else examples
            options = dict(model, epochs=2 if "--compile" in flags else epochs, limit=limit)
            found, memory = self.peer("ood", options, *flags)
            figures[peer] = Figures(found["examples"] / found["seconds"][-1], memory)
        return figures

    def trajectories(self, model: Settings) -> Round:
        """The first half of the steps is a warm-up."""
        steps = 1 if model["dim"] > 128 and self.device == "cpu" else 30
        seconds, memory = self.our_seconds(
            "icl-train", dict(model, steps=2 * steps, validate_every=steps, dev_examples=1)
        )
        examples = steps * model["batch"] * model["M"]
        figures = {"sweepr": Figures(examples / seconds, memory)}
        for peer, flags in [("stock", []), ("`--compile`", ["--compile"])]:
            found, memory = self.peer("icl", dict(model, steps=2 * steps), *flags)
            figures[peer] = Figures(examples / sum(found["seconds"][steps:]), memory)
        return figures

    def decoding(self) -> Round:
        """Each side first trains a model, so that outputs are about as long as real ones."""
        model = dict(MODELS["transformer, width 64"], epochs=3, lr=3e-3)
        params = dict(model, split="mcd1", encoder="plain", bias=True, init="pytorch", bucket=True, warmup_epochs=0)
        detect = {"task": "ood-detect", "each": "train", "params": {"method": "single", "eval_batch": 256}}
        log, memory = self.ours({"train": {"task": "ood-train", "params": params}, "detect": detect})
        examples, seconds = re.findall(r"scored (\d+) examples in ([\d.]+) s", log)[-1]
        found, peers_memory = self.peer("ood", model, "--bucket", "--decode")
        return {
            "sweepr": Figures(int(examples) / float(seconds), memory),
            "stock": Figures(found["decoded"] / found["decoding_seconds"], peers_memory),
        }

    def measure(self, name: str) -> Round:
        if name == DECODING:
            return self.decoding()
        return self.trajectories(MODELS[name]) if "M" in MODELS[name] else self.epochs(MODELS[name])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda" if shutil.which("nvidia-smi") else "cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="the rows whose names match this pattern")
    options = parser.parse_args()
    bench = Bench(options.device, options.threads)
    peak, lengths = bench.peer("product", {})[0]["flops"], bench.peer("lengths", {})[0]["means"]
    print(f"{options}: a plain matrix product reaches {peak / 1e9:,.0f} GFLOP/s. Speeds are examples a second.")
    print_head(
        "work", "sweepr", *PEERS, "ratio to stock", "to the fastest", "of a product's FLOP/s", "peak MB, in that order"
    )
    for name in filter(re.compile(options.only).search, [*MODELS, DECODING]):
        rounds = [bench.measure(name) for _ in range(options.repeats)]
        speeds = {side: median(one[side].examples_a_second for one in rounds) for side in rounds[0]}
        ratios = {}
        for peer in speeds.keys() - {"sweepr"}:
            ratios[peer] = median(one["sweepr"].examples_a_second / one[peer].examples_a_second for one in rounds)
        memory = {side: f"{max(one[side].peak_megabytes for one in rounds):,.0f}" for side in speeds}
        print_row(
            name,
            *(f"{speeds[side]:,.1f}" if side in speeds else "" for side in ["sweepr", *PEERS]),
            f"{ratios['stock']:.2f}×",
            f"{min(ratios.values()):.2f}×",
            f"{speeds['sweepr'] * operations(MODELS[name], lengths) / peak:.0%}" if name in MODELS else "",
            " / ".join(memory.get(side, "–") for side in ["sweepr", *PEERS]),
        )


if __name__ == "__main__":
    main()
