name: redis
services:
  redis:
    start: [redis-server, --port, "{{port.redis}}", --bind, 127.0.0.1, --dir, "{{workdir}}", --appendonly, "yes"]
    ready: {run: [redis-cli, -p, "{{port.redis}}", ping], expect: PONG}
operations:
  write:
    run: [redis-cli, -p, "{{port.redis}}", set, "key:{{n}}", hello]
    params: {n: {integer: [1, 1000]}}
    expect: OK
  read: {run: [redis-cli, -p, "{{port.redis}}", exists, "key:1"], expect: {matches: "^[01]$"}}
workload:
  write: {rate: 20/s, timeout: 500ms}
  read: {rate: 20/s, timeout: 500ms, arrivals: poisson}
faults:
  - {type: freeze, service: redis, at: [2s], lasts: 1.5s}
  - {type: crash, service: redis, at: [6s], lasts: 1s}
  - {type: stop, service: redis, at: [9s], lasts: 1s}
duration: 13s
require: {availability: 60%, recovery: 3s}
