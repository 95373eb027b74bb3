# shellcheck shell=sh disable=SC2154,SC2046,SC2317
# Faults on a service's process tree. It follows common.sh. The caller defines `roots`, which
# prints the pids at the top of the tree. Victims are written down before they are signalled.

victims=$lease/victims

# Prints "pid started state" for the given pids and all their descendants.
tree() {
    LC_ALL=C grep -a '' /proc/[0-9]*/stat /dev/null 2>/dev/null | LC_ALL=C awk -v roots="$*" '
        {
            split($0, path, "/"); pid = path[3]; sub(/.*\) /, "")
            state[pid] = $1; parent[pid] = $2; started[pid] = $20
        }
        END {
            for (pid in parent) children[parent[pid]] = children[parent[pid]] " " pid
            count = split(roots, queue, " ")
            for (i = 1; i <= count; i++) {
                pid = queue[i]
                if (!(pid in state) || seen[pid]++) continue
                if (state[pid] != "Z" && state[pid] != "X") print pid, started[pid], state[pid]
                more = split(children[pid], child, " ")
                for (j = 1; j <= more; j++) queue[++count] = child[j]
            }
        }'
}

keeper_roots() {
    pinned "$1" "$2" && tree "$1" | awk 'NR > 1 { print $1 }'
}

pidfile_roots() {
    [ -r "$1" ] || fail "cannot read the pidfile $1"
    pid=$(head -c 200 "$1" | tr -d '\000\r\357\273\277\376\377' | awk '{ print $1; exit }')
    case $pid in '' | 0* | *[!0-9]*) fail "the pidfile $1 holds no pid" ;; esac
    inspect "$pid" || fail "process $pid of the pidfile $1 is not running"
    clock
    age=$((now / 100 - started / $(getconf CLK_TCK 2>/dev/null || echo 100)))
    if [ $(($(date +%s) - $(stat -L -c %Y "$1"))) -gt $((age + 3)) ]; then
        fail "the pidfile $1 is older than process $pid, so the pid was reused (if it is right, touch the file)"
    fi
    echo "$pid"
}

unit_roots() {
    unit is-active --quiet || fail "the unit is not active"
    main=$(unit show --property=MainPID --value)
    [ "$main" = 0 ] || inspect "$main" || fail "the unit's main process is not running"
    [ "$main" = 0 ] || echo "$main"
    group=$(unit show --property=ControlGroup --value)
    case $group in */*.service) ;; *) return 0 ;; esac
    for top in /sys/fs/cgroup /sys/fs/cgroup/unified /sys/fs/cgroup/systemd; do
        [ ! -d "$top$group" ] || find "$top$group" -name cgroup.procs -exec cat {} +
    done
}

running() {
    found=$(roots) && [ -n "$found" ]
}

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

# Does any survivor's state match the pattern?
any_in_state() {
    for pid in $(survivors); do
        # shellcheck disable=SC2254
        if inspect "$pid"; then case $state in $1) return 0 ;; esac; fi
    done
    return 1
}

# A process in D cannot run again before its pending stop arrives.
all_stopped() {
    ! any_in_state '[!TtD]'
}

none_stopped() {
    ! any_in_state T
}

choose_victims() {
    running || fail "the service has no running process"
    # shellcheck disable=SC2086
    set -- $found
    # Another run may be choosing the same victim at this very moment.
    [ ! -r "/proc/$1" ] || { exec 8<"/proc/$1" && flock -w 2 8; }
    chosen=$(tree "$@")
    [ -n "$chosen" ] || fail "the service has no running process"
    echo "$chosen" | while read -r pid _ state; do
        case $pid in 1 | 2 | "$$" | "$runner") fail "its process tree holds init or Shaketable itself" ;; esac
        [ "$state" != T ] || fail "process $pid is already frozen by something else"
        kill -s 0 "$pid" 2>/dev/null || ! inspect "$pid" || fail "no permission to signal process $pid"
    done || exit 1
    echo "$chosen" >"$victims" || fail "cannot write to $lease"
}

# A running parent can fork, so look again until the stopped tree no longer grows.
freeze() {
    choose_victims
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        signal_survivors STOP
        within 200 all_stopped || fail "its processes did not stop"
        newcomers=$(tree $(survivors) | awk 'NR == FNR { known[$1]; next } !($1 in known)' "$victims" -)
        if [ -z "$newcomers" ]; then
            ! none_survive || fail "the service has no running process"
            return 0
        fi
        echo "$newcomers" >>"$victims" || fail "cannot write to $lease"
    done
    fail "its process tree kept growing"
}

thaw() {
    signal_survivors CONT
    within 200 none_stopped || fail "its processes are still stopped"
}

kill_survivors() {
    signal_survivors KILL
    within 500 none_survive || fail "its processes outlived SIGKILL"
}

# Frozen first, so that no parent sees a child die and replaces it.
crash() {
    freeze
    set -- $(survivors)
    kill -s KILL "$@" 2>/dev/null
    kill_survivors
}

# stop SIGNAL GRACE
stop() {
    choose_victims
    clock
    echo $((now + $2)) >"$lease/stopping" || fail "cannot write to $lease"
    finish_stop "$1"
}

# Also run by the undo, since a stop that has begun cannot be called back.
finish_stop() {
    { read -r kill_at <"$lease/stopping"; } 2>/dev/null || return 0
    [ -z "${1:-}" ] || kill -s "$1" $(survivors) 2>/dev/null
    clock
    within $((kill_at - now)) none_survive || kill_survivors
}

# Is the service running again, as new processes?
replaced() {
    running 2>/dev/null || return 1
    for pid in $(survivors); do
        [ "$pid" != "${found%%[!0-9]*}" ] || return 1
    done
}

await_supervisor() {
    { read -r ends <"$lease/ends"; } 2>/dev/null && same_boot || return 0
    clock
    within $((ends - now)) running 2>/dev/null
}
