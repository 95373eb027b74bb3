# shellcheck shell=sh disable=SC2317
# Reads the control groups of a container. It runs as root, where the processes of the container's host are visible.

# find_groups ROOT ID: prints the folders that are named after the container, in cgroup v2 or in the controllers of v1.
# A container that only shares a group with others has none, and so gets no figure.
find_groups() {
    if [ -e "$1/cgroup.controllers" ]; then
        set -- "$2" "$1/"
    else
        set -- "$2" "$1/memory/" "$1/cpuacct/"
    fi
    id=$1
    shift
    find "$@" -type d -name "*$id*" ! -name '*conmon*' -prune 2>/dev/null
    return 0
}

# read_groups FOLDER...: prints the figures as lines of a name and a number. It fails if a group is gone.
read_groups() {
    read -r uptime _ </proc/uptime
    echo "uptime_cs ${uptime%.*}${uptime#*.}"
    grep '^Mem' /proc/meminfo
    for group; do
        [ -d "$group" ] || return 1
        for name in memory.current memory.max memory.usage_in_bytes memory.limit_in_bytes cpuacct.usage; do
            if { read -r value <"$group/$name"; } 2>/dev/null; then echo "$name $value"; fi
        done
        grep -hsE '^(inactive_file|total_inactive_file|usage_usec) ' "$group/memory.stat" "$group/cpu.stat"
    done
    return 0
}
