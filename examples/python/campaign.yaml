# Passes as it is. With `--set appendonly=no`, the check finds the lost writes.
name: counter
system: counter.py
settings: {port: "{{port.redis}}", appendonly: "yes"}
services:
  redis:
    start: [redis-server, --port, "{{port}}", --bind, 127.0.0.1, --dir, "{{workdir}}", --appendonly, "{{appendonly}}"]
    ready: {run: [redis-cli, -p, "{{port}}", ping], expect: PONG}
sessions: 4
workload:
  increment: {rate: 100/s}
faults:
  - {type: crash, service: redis, at: [1s], lasts: 1s}
duration: 4s
require: {recovery: 2s}
