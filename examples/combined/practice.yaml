# Three defects of the practice cloud that no single method finds. Give this file to run, walk and robustness.
name: practice cloud, combined
system: practice
settings: {defects: combined}
operations:
  reserve:
    http: {url: "http://127.0.0.1:{{port.api}}/reservation", json: {ram_mb: "{{ram_mb}}"}}
    params: {ram_mb: {integer: [1000, 100000]}}
    timeout: 1s
meters:
  reserved: {prometheus: "http://127.0.0.1:{{port.api}}/metrics", metric: reserved_share, unit: share}
workload:
  reserve: {rate: 40/s}
stress:
  hold: [{meter: reserved, setpoint: [50%, 70%, 90%], input: reserve.ram_mb, start: 30000, tolerance: 1%}]
  every: 100ms
faults:
  - {type: crash, service: api, at: [300ms], lasts: 100ms}
  - {type: crash, service: scheduler, lasts: 200ms}
duration: 4s
require: {recovery: 2s}
walk:
  faults: [crash api]
  weights: {reserve: 0, boot: 0}
  refusals: false
  coverage: 100%
  max_findings: 1
robustness:
  faults: [crash scheduler]
  hold: true
  strength: 1
  Smt-Ph: [submission, placement, operational, deprovisioning]
  operations: {reserve: {skip: true}}
