# Holds CPU and memory together, while each request becomes three times as costly half-way.
name: redis under stress
system: redis.py
settings: {port: "{{port.redis}}"}
services:
  redis:
    start: [redis-server, --port, "{{port}}", --bind, 127.0.0.1, --dir, "{{workdir}}", --save, ""]
    ready: {tcp: "{{port}}"}
workload:
  work: {rate: 10/s}
  store: {rate: 10/s}
  triple_the_cost: {at: [15s]}
meters:
  cpu: {cpu: redis}
  memory: {rss: redis, limit: 1GiB}
stress:
  hold:
    - {meter: cpu, setpoint: 30%, input: work.rate, range: [1/s, 2000/s]}
    - {meter: memory, setpoint: 100MiB, input: store.keys}
duration: 30s
