"""torch.optim on a quartic bowl: the weights after each step, for a list of cases."""

import json
import sys

import torch


def descend(case):
    weights = torch.tensor(case["start"], requires_grad=True)
    optimizer = {"adam": torch.optim.Adam, "radam": torch.optim.RAdam}[case["kind"]]([weights], betas=case["betas"])
    path = []
    for rate in case["rates"]:
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        (weights**4).sum().backward()
        if case["clip"]:
            torch.nn.utils.clip_grad_norm_([weights], case["clip"])
        optimizer.step()
        path.append(weights.tolist())
    return path


json.dump([descend(case) for case in json.load(sys.stdin)], sys.stdout)
