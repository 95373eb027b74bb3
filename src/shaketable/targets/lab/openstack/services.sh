# shellcheck shell=bash disable=SC2034
# The lab's services. Each is a process group, led by the pid in run/NAME.pid.
#
# lab.env, beside the state, sets STATE, VENV, HERE, PAIRS and DURABLE.

BIN=$VENV/bin ETC=$STATE/etc PASSWORD=labpass
declare -A PORT=([mariadb]=3306 [memcached]=11211 [epmd]=4369 [rabbitmq]=5672 [haproxy]=5000 [keystone]=5000
    [placement]=8778 [glance-api]=9292 [neutron-server]=9696 [nova-api]=8774 [cinder-api]=8776)
APIS=(keystone placement glance-api neutron-server nova-api cinder-api)
WORKERS=(nova-conductor cinder-scheduler nova-scheduler cinder-volume nova-compute1 nova-compute2)

# No proxy, no OS_* and no run's tag comes in from the caller.
CLEAN=(env -i "PATH=$BIN:/usr/sbin:/usr/bin:/sbin:/bin" "HOME=$STATE/home" LANG=C.UTF-8 "PYTHONPATH=$HERE/plugins"
    PYTHONWARNINGS=ignore PYTHONDONTWRITEBYTECODE=1 EVENTLET_NO_GREENDNS=yes)

# In pairs, HAProxy has an API's usual port, and its two servers are 10000 and 20000 above that.
port_of() {
    local usual=${PORT[${1%-2}]:-}
    case $PAIRS:$1:" ${APIS[*]} " in
    true:*-2:*" ${1%-2} "*) echo $((usual + 20000)) ;;
    true:*:*" $1 "*) echo $((usual + 10000)) ;;
    *) echo "$usual" ;;
    esac
}

with_twins() {
    for name; do
        echo "$name"
        case $PAIRS:" ${APIS[*]} nova-scheduler " in true:*" $name "*) echo "$name-2" ;; esac
    done
}

pid_of() { cat "$STATE/run/$1.pid" 2>/dev/null; }
# A pid may have been used again, but not inside our namespace.
ours() { [ "$(readlink "/proc/$1/ns/net")" = "$(cat "$STATE/run/namespace")" ]; }
alive() { ours "$(pid_of "$1")"; }

start() {
    local name=$1 command
    alive "$name" && return 0
    ours $$ || { echo "This is not inside the lab." >&2 && return 1; }
    local wsgi=(gunicorn --bind "127.0.0.1:$(port_of "$name")" --threads 8 --timeout 120 lab_wsgi)
    local own=(--config-file "$ETC/${name%%-*}.conf" --config-file "$ETC/own-$name.conf")
    case ${name%-2} in
    mariadb) command=(mariadbd "--defaults-file=$ETC/my.cnf") ;;
    memcached) command=(memcached -u root -l 127.0.0.1 -U 0 -t 1) ;;
    epmd) command=(epmd -address 127.0.0.1) ;;
    haproxy) command=(haproxy -f "$ETC/haproxy.cfg") ;;
    rabbitmq) command=(RABBITMQ_NODENAME=rabbit@localhost "RABBITMQ_CONFIG_FILE=$ETC/rabbitmq.conf"
        "RABBITMQ_CONF_ENV_FILE=$ETC/rabbitmq-env.conf" "RABBITMQ_MNESIA_BASE=$STATE/rabbitmq"
        "RABBITMQ_LOG_BASE=$STATE/log" "RABBITMQ_ENABLED_PLUGINS_FILE=$ETC/rabbitmq-plugins"
        'RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none -kernel inet_dist_use_interface {127,0,0,1}'
        ERL_EPMD_ADDRESS=127.0.0.1 /usr/lib/rabbitmq/bin/rabbitmq-server) ;;
    keystone) command=("OS_KEYSTONE_CONFIG_DIR=$ETC" LAB_WSGI=keystone.wsgi.api "${wsgi[@]}") ;;
    placement) command=("OS_PLACEMENT_CONFIG_DIR=$ETC" LAB_WSGI=placement.wsgi.api "${wsgi[@]}") ;;
    nova-api) command=(nova-api-os-compute "${own[@]}") ;; # It has no metadata API.
    nova-compute?) command=(python -m lab_compute --config-file "$ETC/$name.conf") ;;
    *) command=("${name%-2}" "${own[@]}") ;;
    esac
    (
        cd "$STATE" || exit
        setsid "${CLEAN[@]}" "${command[@]}" >>"log/$name.log" 2>&1 </dev/null &
        echo $! >"run/$name.pid"
    )
}

answers() {
    local port
    port=$(port_of "$1")
    case " ${APIS[*]} " in
    *" ${1%-2} "*) "${CLEAN[@]}" curl -so /dev/null -m 5 "http://127.0.0.1:$port/" ;;
    *) [ -z "$port" ] || [ -n "$(ss -Hltn "sport = :$port")" ] ;;
    esac
}

wait_for() {
    local name ends=$((SECONDS + 300))
    for name; do
        until answers "$name"; do
            if ! alive "$name" || ((SECONDS > ends)); then
                echo "$name did not come up: $(tail -n 5 "$STATE/log/$name.log")" && return 1
            fi
            sleep .5
        done
    done
}

# Its state is thrown away, so nothing needs to end gracefully.
end_all() {
    local file pid
    for file in "$STATE"/run/*.pid; do
        for pid in $(pgrep -g "$(cat "$file")" 2>/dev/null); do
            if ours "$pid"; then kill -KILL "$pid" 2>/dev/null; fi
        done
    done
}
