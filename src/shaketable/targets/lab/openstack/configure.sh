# shellcheck shell=bash disable=SC2153
# Writes each service's configuration. It follows services.sh.

AUTH=http://127.0.0.1:5000/v3
MQ=rabbit://openstack:$PASSWORD@127.0.0.1:5672/

db() { echo "mysql+pymysql://openstack:$PASSWORD@127.0.0.1/$1?charset=utf8"; }
creds() { printf '%s\n' "[$1]" auth_type=password "auth_url=$AUTH" username=service "password=$PASSWORD" \
  project_name=service user_domain_id=default project_domain_id=default region_name=RegionOne; }
common() { # The sections that every service behind Keystone has.
  creds keystone_authtoken
  printf '%s\n' "www_authenticate_uri=$AUTH" memcached_servers=127.0.0.1:11211 \
    service_token_roles_required=true '[oslo_concurrency]' "lock_path=$STATE/lock" \
    '[oslo_messaging_rabbit]' "amqp_durable_queues=$DURABLE"
}

cat >"$ETC/my.cnf" <<E
[mysqld]
user=root
datadir=$STATE/mysql
socket=$STATE/run/mysql.sock
bind-address=127.0.0.1
skip-name-resolve
max_connections=500
character-set-server=utf8
collation-server=utf8_general_ci
innodb_log_file_size=32M
innodb_flush_log_at_trx_commit=2
E
cat >"$ETC/rabbitmq.conf" <<E
listeners.tcp.1 = 127.0.0.1:5672
default_user = openstack
default_pass = $PASSWORD
E
echo '[].' >"$ETC/rabbitmq-plugins"; : >"$ETC/rabbitmq-env.conf"
cat >"$ETC/keystone.conf" <<E
[database]
connection=$(db keystone)
[cache]
enabled=true
backend=dogpile.cache.memcached
memcache_servers=127.0.0.1:11211
[identity]
password_hash_rounds=4
[fernet_tokens]
key_repository=$STATE/fernet
[fernet_receipts]
key_repository=$STATE/fernet
[credential]
key_repository=$STATE/credential
E
cat >"$ETC/placement.conf" <<E
[placement_database]
connection=$(db placement)
$(common)
E
cat >"$ETC/glance.conf" <<E
[DEFAULT]
bind_host=127.0.0.1
workers=1
enabled_backends=local:file
[database]
connection=$(db glance)
[glance_store]
default_backend=local
[local]
filesystem_store_datadir=$STATE/images
[paste_deploy]
flavor=keystone
config_file=$VENV/etc/glance/glance-api-paste.ini
$(common)
E
cat >"$ETC/neutron.conf" <<E
[DEFAULT]
bind_host=127.0.0.1
transport_url=$MQ
state_path=$STATE/neutron
api_paste_config=$VENV/etc/neutron/api-paste.ini
api_workers=1
rpc_workers=0
core_plugin=ml2
service_plugins=router
dhcp_agent_notification=false
router_auto_schedule=false
[database]
connection=$(db neutron)
[ml2]
type_drivers=flat,vxlan
tenant_network_types=vxlan
mechanism_drivers=bindall
extension_drivers=port_security
[ml2_type_vxlan]
vni_ranges=1:1000
$(creds nova)
$(common)
E
cat >"$ETC/nova.conf" <<E
[DEFAULT]
my_ip=127.0.0.1
host=controller
transport_url=$MQ
state_path=$STATE
enabled_apis=osapi_compute
osapi_compute_listen=127.0.0.1
osapi_compute_workers=1
compute_driver=fake.FakeDriverWithoutFakeNodes
[wsgi]
api_paste_config=$VENV/etc/nova/api-paste.ini
[api_database]
connection=$(db nova_api)
[database]
connection=$(db nova)
[conductor]
workers=1
[scheduler]
workers=1
[vnc]
enabled=false
[notifications]
notification_format=unversioned
$(creds placement)
$(creds neutron)
$(creds cinder | sed 's/^region_name/os_region_name/')
$(creds service_user | grep -v region_name)
send_service_user_token=true
$(common)
E
for i in 1 2; do # The same settings, with its own identity and no database.
  sed -e '/^connection=/d' -e "s|^host=.*|host=compute$i|" -e "s|^state_path=.*|state_path=$STATE/compute$i|" \
    "$ETC/nova.conf" >"$ETC/nova-compute$i.conf"
done
cat >"$ETC/cinder.conf" <<E
[DEFAULT]
my_ip=127.0.0.1
host=controller
transport_url=$MQ
state_path=$STATE/cinder
api_paste_config=$VENV/etc/cinder/api-paste.ini
resource_query_filters_file=$VENV/etc/cinder/resource_filters.json
osapi_volume_listen=127.0.0.1
osapi_volume_workers=1
enabled_backends=null
[database]
connection=$(db cinder)
[null]
volume_driver=lab_nullvolume.NullVolumeDriver
$(creds nova)
$(common)
E

for name in $(with_twins "${APIS[@]}" "${WORKERS[@]}"); do
    port=$(port_of "$name")
    {
        echo '[DEFAULT]'
        [ -z "$port" ] || printf '%s\n' "bind_port=$port" "osapi_compute_listen_port=$port" "osapi_volume_listen_port=$port"
        [ "$name" = "${name%-2}" ] || echo host=controller2
    } >"$ETC/own-$name.conf"
done

# The checks are those of OpenStack's High Availability Guide.
{
    printf '%s\n' global 'maxconn 1000' defaults 'mode http' 'retries 3' 'option redispatch' \
        'timeout connect 10s' 'timeout client 2m' 'timeout server 2m'
    for name in "${APIS[@]}"; do
        printf '%s\n' "listen $name" "bind 127.0.0.1:${PORT[$name]}" 'balance roundrobin'
        for each in "$name" "$name-2"; do
            echo "server $each 127.0.0.1:$(port_of "$each") check inter 2000 rise 2 fall 5"
        done
    done
} >"$ETC/haproxy.cfg"
