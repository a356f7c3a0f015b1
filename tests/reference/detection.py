"""The detection metrics by scikit-learn, for a list of {"negatives", "positives"}."""

import json
import sys

from sklearn import metrics


def measure(negatives, positives):
    truth, scores = [0] * len(negatives) + [1] * len(positives), negatives + positives
    precision, recall, _ = metrics.precision_recall_curve(truth, scores)
    fpr, tpr, _ = metrics.roc_curve(truth, scores, drop_intermediate=False)
    return [
        metrics.roc_auc_score(truth, scores),
        metrics.auc(recall, precision),
        metrics.average_precision_score(truth, scores),
        fpr[tpr >= 0.9][0],
    ]


json.dump([measure(**case) for case in json.load(sys.stdin)], sys.stdout)
