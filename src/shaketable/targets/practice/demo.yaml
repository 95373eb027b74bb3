name: practice cloud
system: practice
sessions: 24
workload:
  list_servers: {rate: 20/s, timeout: 500ms}
  boot: {rate: 5/s}
duration: 4s
require: {recovery: 3s}
scenarios:
  baseline:
    duration: 2s
    require: {availability: 100%}
  api crash:
    faults: [{type: crash, service: api, at: [1.2s], lasts: 800ms}]
  scheduler freeze:
    faults: [{type: freeze, service: scheduler, at: [1.2s], lasts: 1.5s}]
  worker crash:
    faults: [{type: crash, service: worker, at: [1.2s], lasts: 500ms}]
    # A boot that was accepted must be done, however late.
    require: {requests: 100%}
robustness:
  strength: 1
  Smt-Ph: [operational, deprovisioning]
