# Robustness tests of etcd's JSON gateway. docs/figures.md has what they find.
name: etcd
settings:
  url: "http://127.0.0.1:{{port.client}}"
  peer: "http://127.0.0.1:{{port.peer}}"
services:
  etcd:
    start: [etcd, --data-dir, "{{workdir}}/etcd", --listen-client-urls, "{{url}}", --advertise-client-urls, "{{url}}",
            --listen-peer-urls, "{{peer}}", --initial-advertise-peer-urls, "{{peer}}", --initial-cluster, "default={{peer}}"]
    ready: {http: "{{url}}/health"}
operations:
  put:
    http: {url: "{{url}}/v3/kv/put", json: {key: "{{key}}", value: "{{value}}", prev_kv: "{{previous}}"}}
    params: # Keys and values are base64.
      key: {choice: [YQ==, Yg==], valid_only: true, boundary: [AA==], invalid: ["", "not base64!"]}
      value: {choice: [eA==, eQ==], valid_only: true, boundary: [""], invalid: ["not base64!", 5]}
      previous: {boolean: true}
    role: user
    load: high
  range:
    http: {url: "{{url}}/v3/kv/range", json: {key: AA==, range_end: AA==, limit: "{{limit}}", sort_order: "{{order}}"}}
    params:
      limit: {integer: [0, 9223372036854775807]}
      order: {choice: [NONE, ASCEND, DESCEND]}
    role: user
    load: low
  grant_lease:
    http: {url: "{{url}}/v3/lease/grant", json: {TTL: "{{ttl}}"}}
    params: {ttl: {integer: [0, 9000000000]}}
  status: {http: {url: "{{url}}/v3/maintenance/status", json: {}}, role: admin, load: low}
  hash: {http: {url: "{{url}}/v3/maintenance/hash", json: {}}, role: admin, load: high}
checks:
  healthy: {http: "{{url}}/health", expect: {json: {health: "true"}}}
