# shaketable lab -- shaketable run sentinel.yaml
# The writer is on the master's side of the partition, so the master goes on acknowledging after it has been replaced.
name: Redis with Sentinel
hosts: lab
services:
  master:
    host: n1
    start: [redis-server, --protected-mode, "no", --dir, "{{workdir}}", --repl-diskless-sync-delay, "0"]
    ready: {run: [redis-cli, ping], expect: PONG}
  replica:
    host: n2
    start: [redis-server, --protected-mode, "no", --dir, "{{workdir}}", --repl-diskless-sync-delay, "0",
            --replicaof, "{{address.n1}}", "6379"]
    ready: {run: [redis-cli, role], expect: {matches: "^(connected|master)$"}}
  sentinel:
    hosts: [n1, n2, n3]
    start: |
      printf 'sentinel %s\n' "monitor main $ST_ADDRESS_N1 6379 2" 'down-after-milliseconds main 1000' \
        'failover-timeout main 2000' >"$ST_WORKDIR/sentinel.conf"
      exec redis-server "$ST_WORKDIR/sentinel.conf" --sentinel
    ready: {run: [redis-cli, -p, "26379", info, sentinel], expect: {contains: "slaves=1,sentinels=3"}}
operations:
  write:
    host: n1
    run: 'redis-cli -h "$(redis-cli -p 26379 sentinel get-master-addr-by-name main | head -n 1)" rpush log "$ST_VALUE"'
    expect: {matches: "^[0-9]+$"}
    timeout: 1s
workload:
  write: {rate: 10/s}
faults:
  - {type: partition, host: n1, from: [n2, n3], at: [1s], lasts: 6s}
duration: 12s
durability:
  write: write.value
  read: {host: n3, run: 'redis-cli -h "$(redis-cli -p 26379 sentinel get-master-addr-by-name main | head -n 1)" lrange log 0 -1'}
