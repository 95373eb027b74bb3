#!/bin/sh
# A lab: sh lab.sh switch | on HOST | off HOST | exec HOST COMMAND...
#
# The switch is the first process of a namespace of processes, network and mounts. Hosts are nested in it, so when it
# ends the kernel removes them all. Nothing is added to the real machine's network, and its files are only read.
set -eu
lab=$(dirname "$0")
PATH=$PATH:/usr/sbin:/sbin

# Its pid outside, which /proc still shows.
note_pid() {
    read -r pid _ </proc/self/stat
    echo "$pid" >"$1.new" && mv "$1.new" "$1"
}

is_on() {
    [ -s "$lab/$1.pid" ] && read -r pid <"$lab/$1.pid" && [ "$(cat "/proc/$pid/comm" 2>/dev/null)" = "lab-$1" ]
}

# It lasts until its input closes, which happens however its owner ends.
switch() {
    printf lab-switch >/proc/self/comm
    mkdir "$lab/disks"
    mount -t tmpfs -o size=4g lab "$lab/disks"
    ip link set lo up
    for net in 0 1 2; do
        ip link add "br$net" address "02:77:00:00:0$net:fe" type bridge
        ip address add "10.77.$net.254/24" dev "br$net"
        ip link set "br$net" up
    done
    note_pid "$lab/switch.pid"
    echo up
    cat >/dev/null
    umount -l "$lab/disks"
    rm -rf "$lab"
}

wire() {
    read -r switch <"$lab/switch.pid"
    ip link set lo up
    for net in 0 1 2; do
        ip link add "eth$net" address "02:77:00:00:0$net:$(printf %02x "${1#n}")" type veth peer name "$1-$net" netns "/proc/$switch/ns/net"
        nsenter --target "$switch" --net ip link set "$1-$net" master "br$net" up
        ip address add "10.77.$net.${1#n}/24" dev "eth$net"
        ip link set "eth$net" up
    done
}

# What a host writes outlasts a power cut, and never reaches the real machine. /tmp and home folders are shared.
furnish() {
    for top in etc usr var; do
        mkdir -p "$lab/disks/$1/$top" "$lab/disks/$1/$top.work"
        mount -t overlay -o "lowerdir=/$top,upperdir=$lab/disks/$1/$top,workdir=$lab/disks/$1/$top.work" lab "/$top"
    done
    mount -t tmpfs -o mode=755 lab /run
    mount -t tmpfs lab /dev/shm
    mkdir -m 755 /run/sshd /run/lock
    mount -t proc proc /proc
    cat /proc/sys/kernel/random/uuid >/run/boot_id
    mount --bind /run/boot_id /proc/sys/kernel/random/boot_id
    # A cluster manager that panics must not reach the real kernel.
    [ ! -e /proc/sysrq-trigger ] || mount --bind /dev/null /proc/sysrq-trigger
    for part in /proc/sys/kernel /proc/sys/vm; do
        mount --rbind "$part" "$part" && mount -o remount,bind,ro "$part"
    done
    mount -t sysfs -o ro sysfs /sys
    hostname "$1"
    [ ! -e "/etc/ssh/$1.key" ] || return 0
    cp "$lab/$1.key" "$lab/sshd_config" /etc/ssh/
    cp "$lab/client.key.pub" /etc/ssh/lab_keys
    cp "$lab/hosts" /etc/hosts
    sed -i 's|^\(root:.*\):[^:]*$|\1:/bin/sh|' /etc/passwd
    sed -i 's|^root:[^:]*:|root:*:|' /etc/shadow
}

boot() {
    printf %s "lab-$1" >/proc/self/comm
    note_pid "$lab/$1.pid"
    wire "$1"
    furnish "$1"
    setpriv --bounding-set -sys_time,-sys_boot,-sys_module,-sys_rawio \
        env -i "$(command -v sshd)" -f /etc/ssh/sshd_config -h "/etc/ssh/$1.key" -E /var/log/sshd.log
    until [ -s /run/sshd.pid ]; do sleep 0.01; done
    echo up
    exec >/dev/null 2>&1
    while :; do
        sleep 86400 &
        wait || true # As the first process, it reaps the orphans.
    done
}

case $1 in
switch | boot) "$@" ;;
on)
    ! is_on "$2" && is_on switch || exit 0
    # shellcheck disable=SC2016
    said=$(env -u SHAKETABLE_RUN setsid -f nsenter --target "$pid" --net --mount --pid \
        sh -c 'unshare --net --mount --uts --ipc --pid --fork sh "$0" boot "$1" 2>&1 </dev/null | head -n 1 &' "$0" "$2" 9<&-)
    [ "$said" = up ] || { echo "$2 did not boot: $said" >&2 && exit 1; }
    ;;
off)
    is_on switch && switch=$pid && is_on "$2" || exit 0
    # The cables first, so that no goodbye gets out.
    for net in 0 1 2; do echo "link set $2-$net down"; done | nsenter --target "$switch" --net ip -batch -
    kill -s KILL "$pid"
    for net in 0 1 2; do nsenter --target "$switch" --net ip link delete "$2-$net" 2>/dev/null || true; done
    while [ -e "/proc/$pid" ]; do sleep 0.01; done
    ;;
exec)
    is_on "$2" || { echo "$2 is off" >&2 && exit 1; }
    shift 2
    exec nsenter --target "$pid" --net --mount --uts --ipc --pid "$@"
    ;;
esac
