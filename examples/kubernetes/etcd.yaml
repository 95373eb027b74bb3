# shaketable lab --kubernetes --image lab/etcd:3=etcd -- sh -c \
#   'kubectl apply -f members.yaml && kubectl rollout status statefulset/etcd && shaketable run etcd.yaml'
# With --set serializable=true, a member answers reads from its own copy, and the partition makes them stale.
name: etcd as pods
settings: {serializable: false}
services:
  etcd:
    pods: statefulset/etcd
    ready: {http: "http://{{address}}:2379/health", timeout: 1s}
    leader: {http: "http://{{address}}:2379/metrics", expect: {matches: "^etcd_server_is_leader 1$"}, timeout: 1s}
system: ../consistency/etcd.py
consistency:
  register: {write: put, read: get, cas: swap, service: etcd}
workload: {put: {rate: 10/s}, get: {rate: 10/s}, swap: {rate: 5/s}}
faults:
  - {type: partition, service: etcd, pick: leader, at: [2s], lasts: 4s}
  - {type: delete, service: etcd, pick: leader, at: [10s], lasts: 4s}
duration: 15s
recover_within: 1m
