# What `system: practice` stands for. The reader gives `python` and `defects`.
name: practice cloud
system: client.py
settings:
  python: python3
  defects: "on"
  url: "http://127.0.0.1:{{port.api}}"
services:
  api:
    start: ["{{python}}", -m, shaketable.targets.practice, api, "{{workdir}}", "{{defects}}", "{{port.api}}"]
    ready: {http: "{{url}}/health"}
  scheduler:
    start: ["{{python}}", -m, shaketable.targets.practice, scheduler, "{{workdir}}", "{{defects}}"]
    ready: {http: "{{url}}/health/scheduler"}
  worker:
    start: ["{{python}}", -m, shaketable.targets.practice, worker, "{{workdir}}", "{{defects}}"]
    ready: {http: "{{url}}/health/worker"}
robustness:
  Sng-Ph: true
  operations:
    start: {skip: true} # It needs a stopped server, and no phase leaves one.
