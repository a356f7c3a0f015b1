"""A finished job's answers to new inputs."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ._program import Error, Location, call


def predict(
    job: str,
    inputs: str | Iterable[str],
    *,
    support: str | os.PathLike[str] | Iterable[tuple[str, str]] | None = None,
    score: str = "combined",
    false_alarms: float = 0.05,
    home: str | os.PathLike[str] | None = None,
    url: str | None = None,
    token: str | None = None,
) -> list[dict[str, Any]]:
    """For each input: `input`, `predicted`, `scores`, `is_ood`, `threshold` and `unknown_words`.

    `job` is the id of an `ood-detect` or `icl-eval` job, and `support` pairs for the second, or a file of them.
    """
    lines = [" ".join(text.split()) for text in ([inputs] if isinstance(inputs, str) else inputs)]
    # Leaving one out would pair every later answer with the wrong input.
    if "" in lines:
        raise Error(f"inputs[{lines.index('')}] is empty")
    options = ["--input=-", "--format=json", f"--score={score}", f"--false-alarms={false_alarms}"]
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(support, (str, os.PathLike)):
            options.append(f"--support={os.fspath(support)}")
        elif support is not None:
            path = Path(folder, "support.json")
            path.write_text(json.dumps([{"input": given, "output": wanted} for given, wanted in support]))
            options.append(f"--support={path}")
        printed = call(["predict", *options, "--", job], Location(home, url, token), stdin="\n".join(lines))
    answers: list[dict[str, Any]] = json.loads(printed)
    for answer in answers:
        # JSON has no NaN, so that comes as text.
        answer["scores"] = {name: float(value) for name, value in answer["scores"].items()}
    return answers
