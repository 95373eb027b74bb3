# shellcheck shell=sh disable=SC2154,SC2013,SC2046,SC2317
# Finds processes, and signals those that a lease has recorded as its victims. It follows common.sh.

victims=$lease/victims

# Prints "pid started state name" for the given pids and all their descendants.
# A session can only be inherited, so its members descend from its leader even if their parents are gone.
tree() {
    LC_ALL=C grep -a '' /proc/[0-9]*/stat /dev/null 2>/dev/null | LC_ALL=C awk -v roots="$*" '
        {
            split($0, path, "/"); pid = path[3]
            title = $0; sub(/^[^(]*\(/, "", title); sub(/\) [^)]*$/, "", title); name[pid] = title
            sub(/.*\) /, "")
            state[pid] = $1; parent[pid] = $2; session[pid] = $4; started[pid] = $20
        }
        END {
            for (pid in parent) {
                children[parent[pid]] = children[parent[pid]] " " pid
                children[session[pid]] = children[session[pid]] " " pid
            }
            count = split(roots, queue, " ")
            for (i = 1; i <= count; i++) {
                pid = queue[i]
                if (!(pid in state) || seen[pid]++) continue
                if (state[pid] != "Z" && state[pid] != "X") print pid, started[pid], state[pid], name[pid]
                more = split(children[pid], child, " ")
                for (j = 1; j <= more; j++) queue[++count] = child[j]
            }
        }'
}

# Prints "pid target" for the standard output and the standard error of each process.
outputs() {
    # shellcheck disable=SC2012
    QUOTING_STYLE=literal ls -ld /proc/[0-9]*/fd/1 /proc/[0-9]*/fd/2 2>/dev/null |
        sed -n 's|^[^/]*/proc/\([0-9]*\)/fd/[12] -> |\1 |p'
}

# launched STEM: prints the pids of all that the run started for a service on another host, detached or not.
# Each inherits three marks: a number as its limit of file locks (which Linux ignores), that number in a variable, and
# the service's log as its output. One is not enough: su resets limits, Redis overwrites its variables, and a daemon
# closes its output.
launched() {
    { read -r mark <"$1.mark"; } 2>/dev/null || return 0
    {
        grep -ls "^Max file locks  *$mark " /proc/[0-9]*/limits
        grep -lsxz "SHAKETABLE_SERVICE=$mark" /proc/[0-9]*/environ
    } | cut -d/ -f3
    outputs | awk -v file="$(readlink -f "$1.log")" '$0 == $1 " " file { print $1 }'
}

# pidfile_roots PATH: prints the pid in the file, unless it may belong to some other process.
pidfile_roots() {
    [ -r "$1" ] || fail "cannot read the pidfile $1"
    pid=$(head -c 200 "$1" | tr -d '\000\r\357\273\277\376\377' | awk '{ print $1; exit }')
    case $pid in '' | 0* | *[!0-9]*) fail "the pidfile $1 holds no pid" ;; esac
    clock
    ticks_per_s=$(getconf CLK_TCK 2>/dev/null || echo 100)
    written_s=$((now / 100 - $(date +%s) + $(stat -L -c %Y "$1"))) # Since boot, as start times are.
    refuse_foreign_pid "$1"
    inspect "$pid" || fail "process $pid of the pidfile $1 is not running"
    if [ $((started / ticks_per_s)) -gt $((written_s + 3)) ]; then
        fail "the pidfile $1 is older than process $pid, so the pid was reused (if it is right, touch the file)"
    fi
    echo "$pid"
}

# A process in a container writes the pid that it has there. Of two processes with that number, the file's author is the
# one that started last before it was written. If they started within seconds of each other, either could be.
refuse_foreign_pid() {
    earliest_s=0
    if inspect "$pid" && [ $((started / ticks_per_s)) -le $((written_s + 3)) ]; then
        earliest_s=$((started / ticks_per_s - 3))
    fi
    for other in $(grep -lsE "^NSpid:.*[0-9][[:space:]]$pid\$" /proc/[0-9]*/status | cut -d/ -f3); do
        if [ "$other" = "$pid" ] || ! inspect "$other"; then continue; fi
        if [ $((started / ticks_per_s >= earliest_s && started / ticks_per_s <= written_s + 3)) = 1 ]; then
            fail "the pidfile $1 seems to come from another pid namespace, such as a container's, in which process" \
                "$other has the pid $pid (describe the service with \`container\`)"
        fi
    done
}

# Prints the pids of the recorded victims that are still the same processes.
survivors() {
    [ -e "$victims" ] && same_boot || return 0
    while read -r pid since _; do
        if pinned "$pid" "$since"; then echo "$pid"; fi
    done <"$victims"
}

none_survive() {
    [ -z "$(survivors)" ]
}

signal_survivors() {
    for pid in $(survivors); do
        kill -s "$1" "$pid" 2>/dev/null || ! inspect "$pid" || fail "no permission to signal process $pid"
    done
}

kill_survivors() {
    signal_survivors KILL
    within 500 none_survive || fail "its processes outlived SIGKILL"
}
