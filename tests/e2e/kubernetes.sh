#!/bin/bash
# Runs a Kubernetes of one node until it is killed. Pods have a network of their own, on which this machine is
# 192.0.2.10, and nothing leads outside. There is no registry, no DNS and no routing of Services.
# Usage, in new namespaces of every such kind: kubernetes.sh FOLDER. It makes FOLDER/kubeconfig, and then FOLDER/ready.
set -eu
here=$(dirname "$0")
cd "$1"
address=192.0.2.10
export KUBECONFIG=$PWD/kubeconfig
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY

retry() {
    until "$@" >/dev/null 2>&1; do sleep 0.3; done
}

set_up_machine() {
    hostname node
    mount --make-rshared /
    for folder in /run /var/lib /var/log; do mount -t tmpfs none "$folder"; done
    ip link set lo up
    ip link add pods type bridge
    ip address add "$address/24" dev pods
    ip link set pods up
    # The kubelet would change these for the whole machine, unless it finds the values that it wants.
    echo 1 >one
    echo 10 >ten
    mount --bind one /proc/sys/vm/overcommit_memory
    mount --bind one /proc/sys/kernel/panic_on_oops
    mount --bind ten /proc/sys/kernel/panic
    for folder in vm kernel; do
        mount --rbind "/proc/sys/$folder" "/proc/sys/$folder"
        mount -o remount,bind,ro "/proc/sys/$folder"
    done
}

start_control_plane() {
    openssl genpkey -quiet -algorithm RSA -out accounts.key
    echo 'token-of-the-test,tester,1,system:masters' >users.csv
    cat >"$KUBECONFIG" <<END
clusters: [{name: test, cluster: {server: "https://$address:6443", certificate-authority: $PWD/api/apiserver.crt}}]
users: [{name: test, user: {token: token-of-the-test}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
current-context: test
END
    etcd --data-dir=/run/etcd --unsafe-no-fsync &>etcd.log &
    kube-apiserver --bind-address=$address --advertise-address=$address --cert-dir=api --etcd-servers=http://127.0.0.1:2379 \
        --kubelet-preferred-address-types=InternalIP --authorization-mode=RBAC --token-auth-file=users.csv --service-cluster-ip-range=198.51.100.0/24 \
        --service-account-{key,signing-key}-file=accounts.key --service-account-issuer=https://test.invalid &>api.log &
    retry kubectl get --raw=/readyz
    local alone=(--kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0)
    kube-scheduler "${alone[@]}" &>scheduler.log &
    kube-controller-manager "${alone[@]}" --root-ca-file=api/apiserver.crt --service-account-private-key-file=accounts.key &>manager.log &
}

start_runtime() {
    mkdir network
    cat >network/pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods",
  "ipam": {"type": "host-local", "ranges": [[{"subnet": "192.0.2.0/24", "rangeStart": "192.0.2.20"}]]}}]}
END
    cat >runtime.toml <<END
version = 2
root = "/var/lib/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
disable_apparmor = true
restrict_oom_score_adj = true
sandbox_image = "localhost/bare:1"
cni = {bin_dir = "/usr/lib/cni", conf_dir = "$PWD/network"}
END
    containerd --config=runtime.toml &>runtime.log &
    retry ctr version
    bash "$here/images.sh" localhost/bare:1 | ctr --namespace=k8s.io images import -
    # It stands in for the one that sweepr names by default.
    bash "$here/images.sh" docker.io/curlimages/curl:8.16.0 "$(PATH=/usr/bin command -v curl)" | ctr --namespace=k8s.io images import -
}

start_node() {
    cat >node.yaml <<END
kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
address: $address
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# It leaves the machine's control groups, swap, firewall and plug-ins alone.
cgroupsPerQOS: false
enforceNodeAllocatable: [none]
failSwapOn: false
makeIPTablesUtilChains: false
volumePluginDir: /run/volume-plugins
featureGates: {KubeletInUserNamespace: true}
resolvConf: ""
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
END
    kubelet --config=node.yaml --kubeconfig="$KUBECONFIG" --node-ip=$address &>node.log &
    retry kubectl wait node/node --for=condition=Ready --timeout=1s
    retry kubectl get serviceaccount/default configmap/kube-root-ca.crt
}

set_up_machine
start_runtime
start_control_plane
start_node
touch ready
sleep infinity
