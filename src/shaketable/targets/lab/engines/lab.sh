#!/bin/bash
# A lab with a container engine: bash lab.sh FOLDER keep | remove | enter COMMAND...
#
# `keep` stays outside the lab, to remove it when its input closes, which happens however its owner ends. `boot` is the
# first process of the lab's namespaces, so when it ends the kernel removes the lab's processes, mounts and network.
set -euo pipefail
lab=$1
here=$(dirname "$0")
name=${lab##*/}
read -r kind <"$lab/kind"

# Each line has a type, a mount point and options. The memory hierarchy of cgroup v1 is left out: a process that moved
# in it would leave the limit that the machine has put on the lab's owner.
hierarchies() {
    awk '$3 ~ /^cgroup2?$/ && $2 ~ "^/sys/fs/cgroup" && $4 !~ /(^|,)memory(,|$)/ { print $3, $2, $4 }' /proc/mounts
}

make_cgroups() {
    hierarchies >"$lab/hierarchies"
    while read -r _ top _; do
        mkdir "$top/$name"
        for file in cpuset.cpus cpuset.mems; do
            [ ! -e "$top/$file" ] || cat "$top/$file" >"$top/$name/$file"
        done
    done <"$lab/hierarchies"
}

join_cgroups() {
    while read -r _ top _; do
        group=$top/$name
        [ ! -d "$group/init" ] || group=$group/init
        echo "$BASHPID" >"$group/cgroup.procs"
    done <"$lab/hierarchies"
}

# A frozen process does not die until it is thawed, and a group cannot be removed until its processes have gone.
remove_cgroups() {
    local deadline=$((SECONDS + 20))
    while read -r _ top _; do
        find "$top/$name" -name freezer.state | while read -r state; do echo THAWED >"$state"; done
    done <"$lab/hierarchies"
    while read -r _ top _; do
        until [ ! -e "$top/$name" ] || find "$top/$name" -depth -type d -delete; do
            [ "$SECONDS" -lt "$deadline" ] || return 1
            sleep 0.1
        done
    done <"$lab/hierarchies"
}

remove() {
    set +e
    trap '' PIPE
    [ -z "${namespaces-}" ] || kill -s KILL "$namespaces" 2>/dev/null
    remove_cgroups 2>/dev/null || remove_cgroups 2>/dev/null # An engine may freeze a container as it is killed.
    rm -rf --one-file-system "$lab"
}

keep() {
    exec 8>"$lab/alive.new"
    flock 8
    mv "$lab/alive.new" "$lab/alive"
    trap remove EXIT
    make_cgroups
    (
        join_cgroups
        exec setpriv --pdeathsig KILL unshare --cgroup bash "$0" "$lab" isolate 8>&-
    ) &
    namespaces=$!
    disown
    exec >/dev/null 2>&1
    read -r _ || true
}

# Under cgroup v2, a group that hands its controllers down can hold no process itself. Its child `init` holds them.
isolate() {
    while read -r type top _; do
        [ "$type" = cgroup2 ] || continue
        mkdir "$top/$name/init"
        echo $$ >"$top/$name/init/cgroup.procs"
        sed 's/[^ ]\+/+&/g' "$top/$name/cgroup.controllers" >"$top/$name/cgroup.subtree_control"
    done <"$lab/hierarchies"
    exec unshare --mount --net --pid --uts --ipc --fork --kill-child bash "$0" "$lab" boot
}

mount_cgroups() {
    mount -t tmpfs -o mode=755 lab /sys/fs/cgroup
    while read -r type top options; do
        mkdir -p "$top"
        mount -t "$type" -o "${options/,release_agent=*,/,}" lab "$top"
    done <"$lab/hierarchies"
}

# Engines set sysctls of the whole machine. Those that kubelet insists on are private files, and the rest are read-only.
protect_kernel() {
    for part in /proc/sys/{kernel,vm,fs}; do mount --bind -o ro "$part" "$part"; done
    for setting in vm/overcommit_memory kernel/{panic,panic_on_oops,keys/root_maxkeys,keys/root_maxbytes}; do
        [ -e "/proc/sys/$setting" ] || continue
        cat "/proc/sys/$setting" >"/run/lab/${setting##*/}"
        mount --bind "/run/lab/${setting##*/}" "/proc/sys/$setting"
    done
    # With a boot of its own, a pid that was noted in the lab is never taken for a process outside it.
    cat /proc/sys/kernel/random/uuid >/run/lab/boot_id
    mount --bind /run/lab/boot_id /proc/sys/kernel/random/boot_id
    ln -s /bin/false /run/lab/bin/modprobe
}

# The engines' files go in the lab's folder. The rest of /var/lib stays in reach, because CI jobs may work there.
furnish() {
    mount -t tmpfs -o mode=755 lab /run
    mkdir -p /run/lab/{bin,lib} /run/lock "$lab"/{etc,etc.work,lib}
    mount --rbind /var/lib /run/lab/lib
    for each in /run/lab/lib/*; do
        case ${each##*/} in
        cni | containerd | containers | docker | kubelet) ;;
        *) ln -s "$each" "$lab/lib/" ;;
        esac
    done
    mount --bind "$lab/lib" /var/lib
    mount --bind "$lab/log" /var/log
    mount -t tmpfs lab /dev/shm
    mount -t overlay -o "lowerdir=/etc,upperdir=$lab/etc,workdir=$lab/etc.work" lab /etc
    rm -rf /etc/{cni,containerd,containers,docker,hosts,resolv.conf}
    echo '127.0.0.1 localhost lab' >/etc/hosts
    echo 'nameserver 127.0.0.1' >/etc/resolv.conf
    umount --recursive --lazy /sys
    mount -t sysfs -o ro lab /sys
    mount_cgroups
    protect_kernel
    mount --make-rshared /
    hostname lab
    ip link set lo up
}

# start NAME COMMAND... runs a server in the background, with a log of that name.
start() {
    "${@:2}" >"/var/log/$1.log" 2>&1 &
    servers=$((${servers-0} + 1))
}

# await NAME COMMAND... repeats a command until it succeeds, and otherwise shows the end of that server's log.
await() {
    local deadline=$((SECONDS + 150))
    until "${@:2}" >/var/log/await.log 2>&1; do
        if [ "$SECONDS" -gt "$deadline" ] || [ "$(jobs -pr | wc -l)" -lt "${servers-0}" ]; then
            echo "$1 did not become ready. The logs end:"
            tail --lines 3 /var/log/*.log | cut -c 1-300
            exit 1
        fi
        sleep 0.2
    done
}

start_containerd() {
    # The plug-in `opt` would make a folder in the machine's /opt.
    printf 'version = 2\ndisabled_plugins = ["io.containerd.internal.v1.opt"%s]\n' "$1" >/run/lab/containerd.toml
    cat >>/run/lab/containerd.toml
    start containerd containerd --config /run/lab/containerd.toml
}

boot() {
    read -r pid _ </proc/self/stat # Its pid outside, which /proc still shows.
    echo "$pid" >"$lab/pid"
    mount -t proc proc /proc
    furnish
    PATH=/run/lab/bin:$PATH
    # shellcheck source=/dev/null
    . "$here/$kind.sh"
    echo up
    exec >/dev/null 2>&1
    while :; do
        sleep 86400 &
        wait $! || true # As the first process, it reaps the orphans.
    done
}

enter() {
    read -r pid <"$lab/pid"
    join_cgroups
    # A caller that is already in the lab's pid namespace stays the command's parent, so its signals reach the command.
    [ /proc/self/ns/pid -ef "/proc/$pid/ns/pid" ] || set -- --pid "$@"
    exec nsenter --target "$pid" --mount --net --uts --ipc --cgroup "$@"
}

case $2 in
keep | isolate | boot | remove) "$2" ;;
enter) enter env --chdir "$PWD" "${@:3}" ;;
esac
