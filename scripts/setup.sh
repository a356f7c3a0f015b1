#!/usr/bin/env bash
# Checks the tools that a build needs, and installs the pinned torch into a user cache.
# Prints the folder of the torch package. With "test", "bench" or "gpu-check", installs what those need and prints their Python;
# with "python", only prints that.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
version=$(cat "$root/.torch-version")
environment=${XDG_CACHE_HOME:-$HOME/.cache}/sweepr/torch-$version
python=$environment/bin/python

fail() {
    echo "sweepr: $*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null 2>&1
}

check_tools() {
    local missing=""
    has cargo || missing+=$'\n  Rust: install it from https://rustup.rs'
    has "${CXX:-c++}" || missing+=$'\n  a C++ compiler: for example, apt install g++'
    has python3 || missing+=$'\n  Python 3: for example, apt install python3 python3-venv'
    [ -z "$missing" ] || fail "these are needed and were not found:$missing"
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
        fail "torch $version needs Python 3.10 or later, but python3 is $(python3 --version)"
}

make_environment() {
    "$python" -m pip --version >/dev/null 2>&1 && return
    python3 -m venv --clear "$environment" >&2 ||
        fail "Python cannot make a virtual environment; on Debian and Ubuntu, apt install python3-venv"
}

# A mark is written only once pip has succeeded, so an install that was cut short is done again.
install() {
    local mark=$environment/installed-$1 what=$2
    shift 2
    make_environment
    [ "$(cat "$mark" 2>/dev/null)" = "$*" ] && return
    echo "sweepr: installing $what into $environment" >&2
    "$python" -m pip install --quiet --no-compile --disable-pip-version-check "$@" >&2 || fail "pip could not install $what"
    echo "$*" >"$mark"
}

check_tools
if [ "${1:-}" = python ]; then
    make_environment
    echo "$python"
elif [ "${1:-}" = gpu-check ]; then
    install "$1" "what \`make $1\` needs" "torch==$version" numpy safetensors
    echo "$python"
elif [ -n "${1:-}" ]; then
    # shellcheck disable=SC2046 # One requirement to a word.
    install "$1" "what \`make $1\` compares with" "torch==$version" $(grep -v '^#' "$root/${1/test/tests}/requirements.txt")
    echo "$python"
elif [ -n "${SWEEPR_TORCH:-}" ]; then
    grep -qs "^__version__ = .$version" "$SWEEPR_TORCH/version.py" ||
        fail "SWEEPR_TORCH is $SWEEPR_TORCH, which is not the folder of torch $version"
    echo "$SWEEPR_TORCH"
else
    install torch "torch $version (about 5 GB with its CUDA libraries; this happens once)" "torch==$version"
    "$python" -c 'import sysconfig; print(sysconfig.get_path("platlib") + "/torch")'
fi
