name: a missing page
services:
  web:
    start: cd "$ST_WORKDIR" && echo hello >page && exec python3 -m http.server --bind 127.0.0.1 "$ST_PORT_WEB"
    ready: {tcp: "{{port.web}}"}
operations:
  page: {http: {url: "http://127.0.0.1:{{port.web}}/page"}, expect: hello}
workload:
  page: {rate: 20/s}
faults:
  - {type: hide_file.py, with: {path: "{{workdir}}/page"}, at: [1s], lasts: 1s}
duration: 3s
require: {recovery: 2s}
