# shellcheck shell=sh disable=SC2154,SC2034,SC2317
# Puts the processes of a `cpu` or a `memory` fault in a container's cgroups. It follows container.sh and hog.sh.

# Prints "controllers:path" for each of a process's cgroups, as the host's init would see them.
cgroups_of() {
    nsenter --cgroup=/proc/1/ns/cgroup cut -d: -f2- "/proc/$1/cgroup"
}

# Moves this script into the container's cgroups, so that the hogs are born in them.
join_container() {
    find_main
    hog_while=/proc/$main/cwd # A cgroup that still had a hog in it would be in the way of a restart.
    groups=$(cgroups_of "$main" | grep -F "$container") || fail "cannot read the cgroups of its container"
    for group in $groups; do
        controllers=${group%%:*}
        top=$host_files/sys/fs/cgroup/${controllers#name=}
        [ -n "$controllers" ] || [ -e "$top/cgroup.procs" ] || top=$top/unified
        echo $$ >"$top${group#*:}/cgroup.procs" || fail "cannot join the cgroup $group"
    done
    [ "$(cgroups_of $$ | grep -F "$container")" = "$groups" ] || fail "it did not get into its container's cgroups"
}
