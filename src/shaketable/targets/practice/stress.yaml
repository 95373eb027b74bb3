# What `shaketable stress practice` does: keep the API busy, and watch it for leaks.
name: practice cloud
system: practice
workload:
  list_servers: {rate: 60/s}
meters:
  cpu: {cpu: api}
  memory: {rss: api}
  open files: {open_files: api}
stress:
  hold: [{meter: cpu, setpoint: 10%, input: list_servers.rate, range: [10/s, 500/s]}]
  every: 200ms
duration: 5s
