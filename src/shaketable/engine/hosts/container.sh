# shellcheck shell=sh disable=SC2013,SC2154,SC2317
# Finds a container's processes from its station. It follows common.sh. The caller sets `container` to the full id.

# A helper has its own files, so those of the engine's host are reached through the host's first process.
# shellcheck disable=SC2034
host_files=/proc/1/root

# Prints the pids in the container's cgroups, the oldest first. No pid that an engine reports is trusted, because the
# engine may be on another machine. A process with the station's own mounts is one that a fault has put there.
container_pids() {
    [ -n "$container" ] || return 0
    for pid in $(grep -lsE "(/|docker-|libpod-|crio-|containerd[-:])$container" /proc/[0-9]*/cgroup | cut -d/ -f3); do
        # shellcheck disable=SC3013
        if inspect "$pid" && [ ! "/proc/$pid/ns/mnt" -ef /proc/self/ns/mnt ]; then echo "$started $pid"; fi
    done | sort -k 1,1n -k 2,2n | cut -d' ' -f2
}

# Sets `main` to the container's first process.
find_main() {
    main=$(container_pids | head -n 1)
    [ -n "$main" ] || fail "its container has no running process"
}
