# Kills RabbitMQ while servers are being booted. Run it on each kind of queue:
#
#   shaketable lab --openstack -- shaketable run examples/openstack/queue.yaml
#   shaketable lab --openstack --durable -- shaketable run examples/openstack/queue.yaml
name: lost-boots
system: openstack
services: lab
sessions: 24
workload:
  boot_server: {rate: 15/m, within: 75s}
  list_servers: {rate: 1/s}
faults:
  - {type: crash, service: rabbitmq, at: [14s], lasts: 15s}
duration: 80s
require: {requests: 100%}
