# Kills RabbitMQ while servers are being booted. Run it on each kind of queue:
#
#   shaketable lab --openstack -- shaketable run examples/openstack/queue.yaml
#   shaketable lab --openstack --durable -- shaketable run examples/openstack/queue.yaml
name: lost-boots
system: openstack
services: lab
workload:
  boot_server: {at: [0s, 8s, 14s, 18s, 22s, 26s, 30s, 44s], within: 70s}
  list_servers: {rate: 12/m}
faults:
  - {type: crash, service: rabbitmq, at: [12s], lasts: 15s}
duration: 115s
require: {requests: 100%}
