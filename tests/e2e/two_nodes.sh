#!/bin/bash
# Runs a Slurm controller on `login` and a daemon on each of `node1` and `node2`, until it is killed. Each machine has a
# network namespace and a host name of its own, and none can resolve another's name or reach anything outside.
# Usage, in new namespaces of every such kind: two_nodes.sh FOLDER. It makes FOLDER/ready.
set -eu
folder=$1
hostname login
mount -t tmpfs none /run
printf '127.0.0.1 localhost\n' >"$folder/hosts"
mount --bind "$folder/hosts" /etc/hosts
printf 'passwd: files\ngroup: files\nhosts: files\n' >"$folder/nsswitch.conf"
mount --bind "$folder/nsswitch.conf" /etc/nsswitch.conf

ip link set lo up
ip link add switch type bridge
ip address add 192.0.2.10/24 dev switch
ip link set switch up
for number in 1 2; do
    ip netns add "node$number"
    ip link add "port$number" type veth peer name wire netns "node$number"
    ip link set "port$number" master switch up
    ip -n "node$number" address add "192.0.2.$number/24" dev wire
    ip -n "node$number" link set wire up
    ip -n "node$number" link set lo up
done

export SLURM_CONF=$folder/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=login(192.0.2.10)
AuthType=auth/munge
AuthInfo=socket=$folder/munge.sock
SlurmUser=root
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool-%n
SlurmdPidFile=$folder/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=node1 NodeAddr=192.0.2.1 CPUs=1
NodeName=node2 NodeAddr=192.0.2.2 CPUs=1
PartitionName=main Nodes=ALL Default=YES
PartitionName=urgent Nodes=ALL PriorityTier=2
END
mkdir "$folder/state" "$folder/spool-node1" "$folder/spool-node2"
mungekey --create --keyfile="$folder/munge.key"
munged --force --key-file="$folder/munge.key" --socket="$folder/munge.sock" \
    --pid-file="$folder/munge.pid" --seed-file="$folder/munge.seed" --log-file="$folder/munge.log"
slurmctld -D &
for node in node1 node2; do
    nsenter --net="/run/netns/$node" unshare --uts sh -c "hostname $node && exec slurmd -D -N $node" &
done
until [ "$(sinfo -h -p main -o '%t %D')" = "idle 2" ]; do sleep 0.2; done
touch "$folder/ready"
sleep infinity
