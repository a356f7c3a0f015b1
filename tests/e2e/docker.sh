#!/bin/bash
# Runs a Docker daemon until it is killed, without a network for its containers, and with the image `python:test`.
# Usage, in new namespaces of every such kind: docker.sh FOLDER. It makes FOLDER/ready.
set -eu
here=$(dirname "$0")
cd "$1"
for folder in /run /var/lib; do mount -t tmpfs none "$folder"; done
ip link set lo up
ip address add 192.0.2.10/32 dev lo
echo '{"bridge": "none", "iptables": false, "ip-forward": false, "storage-driver": "vfs", "deprecated-key-path": "/run/key.json"}' >daemon.json
dockerd --config-file=daemon.json &>docker.log &
until docker version &>/dev/null; do sleep 0.3; done
bash "$here/images.sh" python:test /usr/bin/python3 "$(/usr/bin/python3 -c 'import os; print(os.path.dirname(os.__file__))')" >image.tar
docker load --input image.tar
touch ready
sleep infinity
