"""Sweeps whose results are known."""

# Accuracy peaks at a step that depends on the seed. With lr=0.01, layers=24 and dropout=0, seed 3 explodes.
TRAIN = """
import json, math, os
p = json.load(open(os.environ["SWEEPR_PARAMS"]))
noise = math.sin(p["seed"] * 7 + p["layers"] + 900 * p["lr"] + 10 * p["dropout"]) / 500
top = 0.95 - 0.04 * (math.log10(p["lr"]) + 3) ** 2 - 0.002 * abs(p["layers"] - 4) - 0.01 * p["dropout"] + noise
with open(os.environ["SWEEPR_METRICS"], "a") as out:
    for step in range(1, 11):
        accuracy = top - 0.002 * (step - 5 - p["seed"]) ** 2
        loss = 1 / step + 1 - top
        if (p["lr"], p["layers"], p["dropout"], p["seed"]) == (0.01, 24, 0, 3) and step > 4:
            loss = 10.0**step if step < 7 else math.nan
        line = {"step": step, "loss": loss, "val_acc": accuracy, "test_acc": accuracy - step / 1000}
        print(json.dumps(line), file=out)
    print(json.dumps({"size": p["layers"] * 1000}), file=out)
"""
GRID = """name: grid
command: [python3, -S, train.py, "${args}"]
seeds: 5
params: {epochs: 10}
grid: {lr: [1e-4, 1e-3, 1e-2], layers: [2, 4, 12, 24], dropout: [0, 0.1, 0.2, 0.3, 0.4]}
"""

WEIGHTED = """
import json, math, os
p = json.load(open(os.environ["SWEEPR_PARAMS"]))
value = 8 * (math.log10(p["rate"]) + 5) / 4 + 4 * p["a"] + 2 * p["b"] + (0.6 if p["kind"] == "y" else 0)
print(json.dumps({"reward": value}), file=open(os.environ["SWEEPR_METRICS"], "a"))
"""
RANDOM = """name: random
command: [python3, -S, weighted.py, "${args}"]
seeds: 1
random:
  samples: 150
  params:
    idle: {uniform: [0, 1]}
    b: {uniform: [0, 1]}
    rate: {log_uniform: [1e-5, 1e-1]}
    kind: {choice: [x, y]}
    a: {uniform: [0, 1]}
"""

CLIMB = """
import json, math, os, time
p = json.load(open(os.environ["SWEEPR_PARAMS"]))
for step in range(1, 7):
    with open(os.environ["SWEEPR_METRICS"], "a") as out:
        print(json.dumps({"step": step, "score": step / 10 - (math.log10(p["lr"]) + 2) ** 2}), file=out)
    time.sleep(0.06)
"""
SEARCH = """name: search
command: [python3, -S, climb.py, "${args}"]
seeds: 1
grid: {method: [sgd, adam]}
objective: {metric: score, better: higher}
search: {trials: 10, params: {lr: {log_uniform: [1e-5, 1]}}}
prune: {min_step: 1, factor: 2}
"""

FILES = {
    "train.py": TRAIN,
    "grid.yaml": GRID,
    "weighted.py": WEIGHTED,
    "random.yaml": RANDOM,
    "climb.py": CLIMB,
    "search.yaml": SEARCH,
}


def run(lab, *names):
    lab.write(FILES)
    for name in names:
        lab.run("run", f"{name}.yaml", "--cpus", "2")
    lab.serve()
    return lab
