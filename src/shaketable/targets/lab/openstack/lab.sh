#!/bin/bash
# bash lab.sh STATE keep | start NAME | answers NAME
#
# `keep` runs in a new network namespace. It brings OpenStack up, says "up", and ends it all when its input ends.
# shellcheck source-path=SCRIPTDIR disable=SC1091
set -euo pipefail
. "$1/lab.env"
. "$HERE/services.sh"

step() {
    local log=$STATE/log/init-$1.log
    shift
    "${CLEAN[@]}" "$@" >>"$log" 2>&1 || { tail -n 5 "$log" && return 1; }
}
manage() { step "$1" "$1-manage" --config-file "$ETC/$1.conf" "${@:2}"; }
sql() { step mariadb mariadb --no-defaults -S "$STATE/run/mysql.sock" -uroot -e "$1"; }

make_schemas() {
    local name first second
    for name in keystone placement glance neutron nova nova_api nova_cell0 cinder; do sql "CREATE DATABASE $name"; done
    sql "CREATE USER openstack@'127.0.0.1' IDENTIFIED BY '$PASSWORD'; GRANT ALL ON *.* TO openstack@'127.0.0.1'"
    {
        manage keystone db_sync
        for name in fernet_setup credential_setup; do manage keystone $name --keystone-user root --keystone-group root; done
        manage keystone bootstrap --bootstrap-password "$PASSWORD" --bootstrap-region-id RegionOne \
            --bootstrap-public-url "$AUTH" --bootstrap-internal-url "$AUTH"
        step neutron neutron-db-manage --config-file "$ETC/neutron.conf" upgrade heads
        manage glance db_sync
    } &
    first=$!
    {
        manage nova api_db sync
        manage nova cell_v2 map_cell0 --database_connection "$(db nova_cell0)"
        manage nova cell_v2 create_cell --name cell1
        manage nova db sync
        manage placement db sync
        manage cinder db sync
    } &
    second=$!
    wait $first
    wait $second
}

start_each() { for each in $(with_twins "$@"); do start "$each"; done; }
wait_for_each() { for each in $(with_twins "$@"); do wait_for "$each"; done; }

keep() {
    mkdir -p "$STATE"/{etc,log,run,home,lock,images,rabbitmq,cinder,neutron,compute1,compute2}
    readlink /proc/$$/ns/net >"$STATE/run/namespace"
    trap 'set +e; trap "" PIPE; end_all; sleep .5; end_all; rm -rf --one-file-system "$STATE"' EXIT
    trap 'exit 1' PIPE TERM INT HUP
    ip link set lo up
    . "$HERE/configure.sh"
    step mariadb mariadb-install-db "--defaults-file=$ETC/my.cnf" --skip-test-db
    start epmd && wait_for epmd
    start_each mariadb memcached rabbitmq
    wait_for mariadb
    echo "Making the databases."
    make_schemas
    echo "Starting the services."
    start_each keystone && wait_for_each keystone rabbitmq
    if $PAIRS; then start haproxy && wait_for haproxy; fi
    step seed python "$HERE/plugins/lab_seed.py" catalogue
    start_each "${APIS[@]:1}" "${WORKERS[@]:0:2}"
    wait_for_each placement # nova-scheduler and nova-compute exit if it does not answer.
    if $PAIRS; then until "${CLEAN[@]}" curl -fso /dev/null http://127.0.0.1:8778/; do sleep .5; done; fi
    start_each "${WORKERS[@]:2}"
    wait_for_each "${APIS[@]}"
    step seed python "$HERE/plugins/lab_seed.py" furnish
    manage nova cell_v2 discover_hosts
    echo up
    read -r _ || true
}

case $2 in
keep) keep ;;
start) start "$3" ;;
answers) alive "$3" && answers "$3" ;;
esac
