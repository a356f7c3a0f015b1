#!/bin/bash
# Prints a container image, as `docker save` would: BusyBox, without a C library. Further programs come with theirs.
# Usage: images.sh NAME:TAG [PROGRAM|FOLDER...]
set -eu
name=$1
shift
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"
mkdir -p root/usr/bin root/tmp
ln -s usr/bin root/bin
chmod 1777 root/tmp
cp "$(command -v busybox)" root/bin/
for applet in $(busybox --list | grep -vx busybox); do ln -s busybox "root/bin/$applet"; done
for program in "$@"; do
    if [ -d "$program" ]; then
        cp --recursive --parents "$program" root
        continue
    fi
    cp --remove-destination "$program" root/bin/
    for library in $(ldd "$program" 2>/dev/null | grep -o '/[^ ]*'); do cp --parents "$library" root; done
done
tar -cf files.tar -C root .
read -r checksum _ < <(sha256sum files.tar)
architecture=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
cat >settings.json <<END
{"os": "linux", "architecture": "$architecture", "rootfs": {"type": "layers", "diff_ids": ["sha256:$checksum"]},
 "config": {"Env": ["PATH=/usr/bin"], "Entrypoint": [], "Cmd": ["sleep", "inf"], "User": ""}}
END
echo "[{\"RepoTags\": [\"$name\"], \"Config\": \"settings.json\", \"Layers\": [\"files.tar\"]}]" >manifest.json
tar -cf - manifest.json settings.json files.tar
