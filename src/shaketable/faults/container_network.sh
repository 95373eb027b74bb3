# shellcheck shell=sh disable=SC2154,SC2317,SC3013
# Runs a network fault in a container's network namespace. It follows container.sh.
# The namespace is pinned by its inode, because it may outlive the container, as that of a pod does.

# Opens the container's namespace as descriptor 7, and writes its inode down.
pin_network() {
    find_main
    exec 7<"/proc/$main/ns/net"
    grep -qs "$container" "/proc/$main/cgroup" || fail "its container has no running process"
    refuse_own_network
    stat -L -c %i /proc/self/fd/7 >"$lease/network" || fail "cannot write to $lease"
}

refuse_own_network() {
    if [ /proc/self/fd/7 -ef /proc/self/ns/net ] || [ /proc/self/fd/7 -ef /proc/1/ns/net ]; then
        fail "its container uses the network of its host"
    fi
}

# Opens the pinned namespace as descriptor 7. It fails if no process and no mount has it any more.
find_network() {
    { read -r inode <"$lease/network"; } 2>/dev/null && same_boot || return 1
    for path in $(stat -L -c '%i %n' /proc/[0-9]*/ns/net "$host_files"/run/netns/* "$host_files"/run/docker/netns/* \
        2>/dev/null | awk -v inode="$inode" '$1 == inode { print $2 }'); do
        { command exec 7<"$path"; } 2>/dev/null || continue
        [ "$(stat -L -c %i /proc/self/fd/7)" != "$inode" ] || return 0
    done
    return 1
}

# A namespace that has gone took the fault's rules with it.
find_network_or_leave() {
    if [ ! -e "$lease/network" ] && [ -e "$lease/lost" ] && [ -n "$(container_pids)" ]; then pin_network; fi
    find_network && return 0
    if [ -e "$lease/held" ] && [ ! -e "$lease/counted" ]; then
        echo "its container ended or restarted before the fault was due to end" >>"$lease/doubt"
    fi
    exit 0
}

# in_network SCRIPT
in_network() {
    exec nsenter --net=/proc/self/fd/7 sh -c "$1"
}
