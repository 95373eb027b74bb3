name: nginx with two upstreams
services:
  app1: {start: [./nginx.sh, app, "{{port.app1}}"], ready: {tcp: "{{port.app1}}"}}
  app2: {start: [./nginx.sh, app, "{{port.app2}}"], ready: {tcp: "{{port.app2}}"}}
  proxy: {start: [./nginx.sh, proxy, "{{port.web}}", "{{port.app1}}", "{{port.app2}}"], ready: {tcp: "{{port.web}}"}}
operations:
  browse: {http: {url: "http://127.0.0.1:{{port.web}}/"}, expect: hello, timeout: 1s}
  order: {http: {url: "http://127.0.0.1:{{port.web}}/orders", json: {item: 1}}, expect: hello, timeout: 1s}
workload:
  browse: {rate: 50/s, arrivals: poisson}
  order: {rate: 50/s, arrivals: poisson}
faults:
  - {type: crash, service: app1, at: [2s], lasts: 2s}
  - {type: freeze, service: app2, at: [7s], lasts: 2s}
  - {type: crash, service: proxy, at: [12s], lasts: 1s}
duration: 16s
require: {availability: 80%, recovery: 3s}
