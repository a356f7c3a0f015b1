#!/usr/bin/env bash
# Builds with these options of cargo's, and leaves what `make gpu-check` runs in dist/gpu-check, stripped.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p dist/gpu-check
cargo test "$@" --no-run --message-format=json-render-diagnostics |
    python3 -c '
import json, subprocess, sys
for message in map(json.loads, sys.stdin):
    if message.get("executable"):
        subprocess.run(["strip", "-o", "dist/gpu-check/" + message["target"]["name"], message["executable"]], check=True)'
