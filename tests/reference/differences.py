"""For each pair of safetensors files, the greatest difference between their numbers."""

import json
import sys

from safetensors.numpy import load_file

pairs = [[load_file(path) for path in pair] for pair in json.load(sys.stdin)]
json.dump([max(float(abs(one[name] - other[name]).max()) for name in one) for one, other in pairs], sys.stdout)
