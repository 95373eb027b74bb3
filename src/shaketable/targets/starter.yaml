# yaml-language-server: $schema=campaign.schema.json
# A starter campaign. Run it as it is, then put your own system in place of the web server.
#   shaketable check campaign.yaml    shows what would be done
#   shaketable run campaign.yaml      does it, and writes a report
# `shaketable walk`, `robustness` and `stress` read the same file.
name: starter

# What can be broken. The run starts this service, and ends it afterwards.
# To attach one that is running already, write `unit: NAME` or `pidfile: PATH`.
services:
  web:
    # {{port.web}} is a free port, and {{workdir}} is an empty folder of the run's own.
    start: [python3, -m, http.server, "{{port.web}}", --bind, 127.0.0.1, --directory, "{{workdir}}"]
    ready: {http: {url: "http://127.0.0.1:{{port.web}}/"}}

# What users ask of the system: `http:` for a request, or `run:` for a command.
operations:
  home:
    http: {url: "http://127.0.0.1:{{port.web}}/"}
    expect: {contains: Directory listing}  # Any other answer is a failure,
    timeout: 500ms                         # and so is a slower one.

# Calls go out on schedule, whatever the replies do. A higher rate measures downtime more finely.
workload:
  home: {rate: 20/s}

# Each fault is undone after `lasts`, even if Shaketable itself is killed.
faults:
  - {type: freeze, service: web, at: [1s], lasts: 1s}
  - {type: crash, service: web, at: [3.5s], lasts: 1s}

duration: 8s

# What each operation must achieve. If it does not, the run exits with 1.
require: {availability: 40%, recovery: 3s}
