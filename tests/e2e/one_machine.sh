#!/bin/bash
# Holds a machine with the address 192.0.2.10 and no way out, until it is killed.
# Usage, in new namespaces of every such kind: one_machine.sh FOLDER. It makes FOLDER/ready.
set -eu
ip link set lo up
ip address add 192.0.2.10/32 dev lo
touch "$1/ready"
sleep infinity
