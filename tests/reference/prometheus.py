"""Metrics as Prometheus's own parser reads them: a name, labels and a value for each sample."""

import json
import sys

from prometheus_client.parser import text_string_to_metric_families

families = text_string_to_metric_families(json.load(sys.stdin))
json.dump([sample[:3] for family in families for sample in family.samples], sys.stdout)
