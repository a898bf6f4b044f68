#!/usr/bin/env bash
# The least that starts the daemons of bundles/core.yaml, as a floor for the charms' time. It checks nothing, and its
# cluster is not safe: all share one key and one token. It reaches machines through the units of an empty charm.
#
#   plain.sh FOLDER cluster    on plain/0 to plain/4, leaving FOLDER/kubeconfig
#   plain.sh FOLDER worker     on plain/5
set -euo pipefail
juju=$(dirname "$0")/../../lab/juju
folder=$1
PKI=/root/pki

# Runs one of the functions below on a machine, once that is up.
on() {
  local files=:
  [ ! -d "$folder/pki" ] || files="echo $(tar -C "$folder" -cz pki | base64 -w0) | base64 -d | tar -C /root -xz"
  "$juju" exec --wait=10m --unit "plain/$1" -- "set -e; PKI=$PKI; $files; $(declare -f); ${*:2}"
}

make_pki() {
  mkdir $PKI && cd $PKI
  new="openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
  $new -subj /CN=ca -keyout ca.key -out ca.crt 2>/dev/null
  $new -subj /CN=all -keyout all.key -out all.crt -CA ca.crt -CAkey ca.key -addext "subjectAltName=IP:$1,IP:$2" 2>/dev/null
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens.csv
  cat >kubeconfig <<END
clusters: [{name: c, cluster: {server: "https://$2:6443", certificate-authority-data: $(base64 -w0 ca.crt)}}]
users: [{name: u, user: {token: $token}}]
contexts: [{name: c, context: {cluster: c, user: u}}]
current-context: c
END
  tar -C /root -cz pki | base64 -w0
}

start() {
  snap set "$1" args="${*:2}"
  systemctl restart "snap.$1.daemon"
}

run_etcd() {
  snap install etcd --channel=3.6/stable
  home=/var/snap/etcd/common
  cp $PKI/{ca.crt,all.crt,all.key} $home
  cat >$home/etcd.conf.yml <<END
data-dir: $home/data
listen-client-urls: https://0.0.0.0:2379
advertise-client-urls: https://$1:2379
client-transport-security: {cert-file: $home/all.crt, key-file: $home/all.key, trusted-ca-file: $home/ca.crt}
END
  systemctl restart snap.etcd.etcd
}

run_control_plane() {
  for name in kube-apiserver kube-controller-manager kube-scheduler; do snap install $name --channel=1.34/stable; done
  start kube-apiserver --etcd-servers="https://$1:2379" --etcd-cafile=$PKI/ca.crt --etcd-certfile=$PKI/all.crt \
    --etcd-keyfile=$PKI/all.key --tls-cert-file=$PKI/all.crt --tls-private-key-file=$PKI/all.key \
    --token-auth-file=$PKI/tokens.csv --authorization-mode=Node,RBAC --advertise-address="$2" \
    --service-cluster-ip-range=10.152.183.0/24 --service-account-issuer=https://kubernetes.default.svc \
    --service-account-key-file=$PKI/all.crt --service-account-signing-key-file=$PKI/all.key
  start kube-controller-manager --kubeconfig=$PKI/kubeconfig --service-account-private-key-file=$PKI/all.key
  start kube-scheduler --kubeconfig=$PKI/kubeconfig
}

# The runtime and the pod network are set up as the lab's stand-ins do it.
run_node() {
  for name in kubectl kubelet kube-proxy; do snap install $name --channel=1.34/stable --classic; done
  apt-get update && apt-get install --yes --no-install-recommends containerd runc containernetworking-plugins
  mkdir -p /etc/containerd /etc/cni/net.d
  cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "lab.invalid/pause:1"
restrict_oom_score_adj = true
cni.bin_dir = "/usr/lib/cni"
END
  cat >/etc/cni/net.d/10-pods.conf <<END
{"cniVersion": "0.4.0", "name": "pods", "type": "bridge", "isGateway": true,
 "ipam": {"type": "host-local", "subnet": "192.168.$1.0/24"}}
END
  systemctl restart containerd
  for image in /opt/lab/images/*.tar; do ctr --namespace=k8s.io images import --no-unpack "$image"; done
  # A container cannot set what the kubelet expects of the kernel, so it is shown those values, as the charms do there.
  for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
    shown=$(mktemp) && echo "${setting#*=}" >"$shown" && mount --bind "$shown" "/proc/sys/${setting%=*}"
  done
  start kubelet --kubeconfig=$PKI/kubeconfig --fail-swap-on=false
  start kube-proxy --kubeconfig=$PKI/kubeconfig --conntrack-max-per-core=0
}

address() { on "$1" unit-get private-address; }

if [ "$2" = worker ]; then
  on 5 run_node 5
  exit
fi

etcd=$(address 1) api=$(address 2)
on 0 make_pki "$etcd" "$api" | base64 -d | tar -C "$folder" -xz
cp "$folder/pki/kubeconfig" "$folder"
jobs=()
on 1 run_etcd "$etcd" & jobs+=($!)
on 2 run_control_plane "$etcd" "$api" ";" run_node 2 ";" run_etcd "$api" & jobs+=($!)
for n in 3 4; do on $n run_node $n & jobs+=($!); done
for job in "${jobs[@]}"; do wait "$job"; done
