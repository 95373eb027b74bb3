# shaketable walk redis.yaml passes. With `--set appendonly=no` it finds that a crash loses a write.
name: Redis list
system: redis_list.py
settings: {port: "{{port.redis}}", appendonly: "yes"}
services:
  redis:
    start: [redis-server, --port, "{{port}}", --bind, 127.0.0.1, --dir, "{{workdir}}", --appendonly, "{{appendonly}}"]
    ready: {run: [redis-cli, -p, "{{port}}", ping], expect: PONG}
faults:
  - {type: crash, service: redis, lasts: 100ms}
  - {type: freeze, service: redis, lasts: 400ms}
walk: {steps: 100, max_findings: 1}
