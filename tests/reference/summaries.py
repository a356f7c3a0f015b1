"""SciPy's mean, SD, 95% interval and paired p-value for pairs of samples."""

import json
import sys
import warnings
from fractions import Fraction

import numpy as np
from scipy import stats

# SciPy warns of the samples without variance, which are there on purpose.
warnings.simplefilter("ignore", RuntimeWarning)


def describe(first, second):
    # The offset is taken off exactly, so that SciPy's own rounding does not set the standard.
    shifted = np.array([float(Fraction(value) - Fraction(first[0])) for value in first])
    result = {"mean": first[0] + shifted.mean(), "sd": None, "margin": None, "p": None}
    if len(first) > 1:
        result["sd"] = shifted.std(ddof=1)
        result["margin"] = stats.t.ppf(0.975, len(first) - 1) * stats.sem(shifted)
        p_value = stats.ttest_rel(first, second).pvalue
        result["p"] = None if np.isnan(p_value) else p_value
    return result


json.dump([describe(*pair) for pair in json.load(sys.stdin)], sys.stdout)
