# shellcheck shell=bash disable=SC2154
# Starts a Kubernetes cluster of one node in a lab. lab.sh reads this file.

node=10.99.0.1
pods=10.97.0.0/24
services=10.96.0.0/16
cd /run/lab || exit

ip link add lab0 type bridge
ip address add "$node/24" dev lab0
ip link set lab0 up
ip route add "$services" dev lab0 src "$node"
echo 1 >/proc/sys/net/ipv4/ip_forward

openssl genrsa -out accounts.key 2048 2>/dev/null
openssl req -x509 -key accounts.key -out api.crt -days 365 -subj /CN=lab \
    -addext "subjectAltName=IP:$node,IP:10.96.0.1,DNS:kubernetes.default.svc"
token=$(openssl rand -hex 16)
echo "$token,admin,1,system:masters" >tokens.csv
cat >"$KUBECONFIG" <<END
apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: admin}}]
clusters: [{name: lab, cluster: {server: "https://$node:6443", certificate-authority: /run/lab/api.crt}}]
users: [{name: admin, user: {token: "$token"}}]
END
chmod 600 "$KUBECONFIG" tokens.csv

# The usual ports of etcd stay free for the user.
start etcd etcd --data-dir /run/lab/etcd --listen-peer-urls http://127.0.0.1:12380 \
    --listen-client-urls http://127.0.0.1:12379 --advertise-client-urls http://127.0.0.1:12379
start kube-apiserver kube-apiserver --etcd-servers http://127.0.0.1:12379 \
    --bind-address "$node" --advertise-address "$node" --tls-cert-file api.crt --tls-private-key-file accounts.key \
    --token-auth-file tokens.csv --authorization-mode RBAC --allow-privileged \
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
    --service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range "$services" \
    --kubelet-preferred-address-types InternalIP

# Each pod is routed through the node, so a Service works between pods without a bridge's firewall hooks.
mkdir -p /etc/cni/net.d
cat >/etc/cni/net.d/lab.conflist <<END
{"cniVersion": "0.4.0", "name": "lab", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "subnet": "$pods", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
start_containerd '' <<END
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "lab/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "$(<"$lab/cni")"
END

cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: $node
clusterDNS: [$node]
clusterDomain: cluster.local
resolvConf: ""
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
oomScoreAdj: 0
failSwapOn: false
evictionHard: {nodefs.available: 1%}
imageGCHighThresholdPercent: 100
volumePluginDir: /var/lib/kubelet/volume-plugins
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
END
cat >Corefile <<END
.:53 {
    bind $node
    kubernetes cluster.local in-addr.arpa {
        kubeconfig $KUBECONFIG lab
        ttl 1
    }
}
END
printf 'nameserver %s\nsearch default.svc.cluster.local svc.cluster.local cluster.local\noptions ndots:5\n' "$node" \
    >/etc/resolv.conf

await kube-apiserver kubectl get --raw /readyz
start kube-controller-manager kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --service-account-private-key-file accounts.key --root-ca-file api.crt \
    --flex-volume-plugin-dir /var/lib/kubelet/volume-plugins
start kube-scheduler kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
# The zeros keep kube-proxy from sizing the machine's table of connections.
start kube-proxy kube-proxy --kubeconfig "$KUBECONFIG" --proxy-mode iptables --cluster-cidr "$pods" --oom-score-adj 0 \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0 \
    --iptables-min-sync-period 0
start coredns coredns -conf Corefile

# The pods share one cgroup, which would otherwise get only as much CPU as each single kubectl beside it.
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    mkdir -p /sys/fs/cgroup/k8s.io
    [ ! -e /sys/fs/cgroup/k8s.io/cpu.weight ] || echo 2000 >/sys/fs/cgroup/k8s.io/cpu.weight
else
    for shares in /sys/fs/cgroup/*/cpu.shares; do
        [ -e "$shares" ] || continue
        mkdir -p "${shares%/*}/k8s.io"
        echo 20480 >"${shares%/*}/k8s.io/cpu.shares"
    done
fi

# Under cgroup v1, kubelet does not start without the memory hierarchy. It alone sees that, and cannot write to it.
view=true
if [ ! -e /sys/fs/cgroup/cgroup.controllers ]; then
    mkdir /sys/fs/cgroup/memory
    view='mount --make-rslave /sys && mount -t cgroup -o memory lab /sys/fs/cgroup/memory &&
        mount -o remount,bind,ro /sys/fs/cgroup/memory'
fi
start kubelet unshare --mount --propagation unchanged sh -c "$view"' && exec "$@"' sh \
    kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip "$node"

await kubelet kubectl wait --for condition=Ready node/lab --timeout 5s
await kube-controller-manager kubectl get serviceaccount/default configmap/kube-root-ca.crt
await coredns getent hosts kubernetes.default.svc.cluster.local
await kube-proxy kubectl --server https://10.96.0.1 --request-timeout 1s get --raw /readyz
