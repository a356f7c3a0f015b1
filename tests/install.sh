#!/usr/bin/env bash
# Installs the last commit as a user would, from its wheel and from its git URL, each into a new virtual environment.
# With the checkout gone and no variable set, each has to run a SCAN training sweep to its table.
# With SWEEPR_TORCH and CARGO_TARGET_DIR set, the builds use that torch and reuse what is compiled there.
set -euo pipefail

repository=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git clone --quiet "$repository" checkout

install_in() {
    python3 -m venv "$1"
    "$1/bin/pip" install --quiet --no-compile --disable-pip-version-check "$2"
}

check() {
    mkdir "$1-work"
    local sweepr=(env -i -C "$1-work" HOME="$scratch/nobody" PATH=/usr/bin:/bin "$scratch/$1/bin/sweepr")
    "${sweepr[@]}" doctor | tee "$1.doctor"
    grep -q "^libtorch  *ok .* in $(realpath "$1")/" "$1.doctor"
    "${sweepr[@]}" init quickstart
    "${sweepr[@]}" run quickstart.yaml --listen 127.0.0.1:0 --set seeds=1 --set epochs=1 --set train_examples=500 --set test_examples=50 |
        tee "$1.table"
    [ "$(grep -c '+avgENT\|+sumNLL' "$1.table")" = 16 ]
}

python3 -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist ./checkout
install_in from-wheel dist/sweepr-*.whl
install_in from-git "git+file://$scratch/checkout"
rm -rf checkout
check from-wheel
check from-git
echo "both installs work: $(basename dist/*.whl), $(du -h dist/*.whl | cut -f1)"
