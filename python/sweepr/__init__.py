"""sweepr from Python.

In a job: `params`, `log`, `checkpoint`, `last_checkpoint`, `out` and `inputs`. Outside one they do no harm.

In a notebook: `run` and `submit`; `results`, `curves`, `jobs`, `trials` and `sql`, which give data frames; and `table`
and `figure`, which display themselves. `predict` uses a built-in task's trained models.

Workers give this package to every job, so it has to work in any Python from 3.8, with nothing else installed.
"""

from ._checkpoint import checkpoint, last_checkpoint
from ._frames import curves, jobs, results, sql, trials
from ._job import Input, in_job, inputs, log, out, params
from ._predict import predict
from ._program import Error, SweepWarning
from ._reports import Figure, Table, figure, table
from ._run import Sweep, run, submit

__all__ = [
    "Error",
    "Figure",
    "Input",
    "Sweep",
    "SweepWarning",
    "Table",
    "checkpoint",
    "curves",
    "figure",
    "in_job",
    "inputs",
    "jobs",
    "last_checkpoint",
    "log",
    "out",
    "params",
    "predict",
    "results",
    "run",
    "sql",
    "submit",
    "table",
    "trials",
]
