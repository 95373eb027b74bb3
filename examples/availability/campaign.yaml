# Measures how soon supervisord brings Redis back, and forecasts a year from that.
name: supervised Redis
model: models/redis.yaml
settings: {crashes: 4, duration: 12s}
services:
  redis:
    start: 'exec supervisord --nodaemon --configuration supervisord.conf # It uses $ST_PORT_REDIS.'
    pidfile: "{{workdir}}/redis.pid"
    ready: {tcp: "{{port.redis}}"}
operations:
  connect: {tcp: "{{port.redis}}", timeout: 500ms}
heartbeats:
  supervisor: {run: [curl, -s, --unix-socket, "{{workdir}}/s", "http://localhost/"], expect: {contains: statusrunning}, every: 200ms}
workload:
  connect: {rate: 50/s}
faults:
  - {type: crash, service: redis, count: "{{crashes}}", arrivals: poisson, restart: supervisor, lasts: 2500ms}
duration: "{{duration}}"
