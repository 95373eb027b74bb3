# shaketable availability shop.yaml
name: shop
parameters: {disk_life: 3y, swap: 8h}
components:
  balancer: {mttf: 200d, mttr: 5m}
  web: {mttf: 20d, mttr: 10m}
  mirror:
    up: [both, one]
    rates:
      - {from: both, to: one, rate: 2 / disk_life}
      - {from: one, to: none, after: disk_life}
      - {from: one, to: both, after: swap}
      - {from: none, to: one, after: 3 * swap}
  front: {series: [balancer, {needs: 2, of: [{use: web, copies: 3}]}]}
operations:
  browse: front
  order: {series: [front, mirror]}
