"""Fits a line by gradient descent. Put your own training here."""

import argparse
import json
import os
import random

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--method", choices=["sgd", "momentum"], default="sgd")
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
random.seed(args.seed)

true_slope, slope, velocity = 3.0, 0.0, 0.0
# Each line is a point on a curve, and a metric's last value is its result. Files in $SWEEPR_OUT are kept.
with open(os.environ.get("SWEEPR_METRICS", "/dev/stdout"), "a", buffering=1) as metrics:
    for step in range(1, 201):
        x = random.gauss(0, 1)
        y = true_slope * x + random.gauss(0, 0.5)
        velocity = (0.9 * velocity if args.method == "momentum" else 0) + (slope * x - y) * x
        slope -= args.lr * velocity
        print(json.dumps({"step": step, "error": abs(slope - true_slope)}), file=metrics)
