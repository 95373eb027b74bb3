# How long does a failover take, and does it lose data? This compares Patroni's two modes of replication:
#   sudo shaketable lab --system postgresql -- shaketable run examples/patroni/campaign.yaml
name: Patroni failover
system: postgresql
hosts: lab
matrix: {synchronous: [off, on]}
scenarios:
  crash:
    faults: [{name: leader crashes, type: crash, service: postgresql, pick: leader, at: [3s], lasts: 28s}]
  partition:
    faults: [{name: leader is cut off, type: partition, service: postgresql, pick: leader, at: [3s], lasts: 28s}]
duration: 33s          # Each fault outlasts the lab's ttl of 20 s, so a standby has to take over.
recover_within: 60s
cycles: 3
