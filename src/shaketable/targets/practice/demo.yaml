# The fault campaign of `shaketable demo`.
name: practice cloud
system: practice
seed: 1 # The other methods of the demo take it too.
sessions: 24
operations:
  put_metadata:
    http: {url: "http://127.0.0.1:{{port.api}}/metadata/{{key}}", method: PUT, json: {value: "{{value}}"}}
    timeout: 1s
  get_metadata: {http: "http://127.0.0.1:{{port.api}}/metadata/{{key}}", timeout: 1s}
consistency:
  register: {write: put_metadata, read: get_metadata}
workload:
  put_metadata: {rate: 30/s}
  get_metadata: {rate: 30/s}
  list_servers: {rate: 20/s, timeout: 500ms}
  boot: {rate: 5/s}
duration: 3500ms
require: {recovery: 3s}
scenarios:
  baseline:
    duration: 1500ms
    require: {availability: 100%}
  api crash:
    duration: 4s
    faults: [{type: crash, service: api, at: [700ms], lasts: 800ms}]
  scheduler freeze:
    faults: [{type: freeze, service: scheduler, at: [700ms], lasts: 1.2s}]
  worker crash:
    faults: [{type: crash, service: worker, at: [700ms], lasts: 500ms}]
    # A boot that was accepted must be done, however late.
    require: {requests: 100%}
