# shellcheck shell=sh disable=SC2154,SC2013,SC2046,SC2317
# Finds a service's processes, and signals them. It follows common.sh and process_tree.sh.
# Victims are written down before they are signalled.
#
# The caller defines `roots`, which prints the pids at the top of the service's tree. If the run started the service,
# the caller also redefines `detached`, which prints the pids that have left that tree.

detached() { :; }

# named.sh redefines these, for a fault that hits only some of the processes.
command_name=
among_targets() { cat; }
narrow_victims() { :; }
thaw_parents() { :; }

# Prints all of the service's processes, as `tree` does. Call `running` first.
members() {
    # shellcheck disable=SC2086
    tree $found $(detached)
}

# supervisor_roots PID STARTED: prints the descendants of the supervisor process, which are the service.
supervisor_roots() {
    pinned "$1" "$2" && tree "$1" | awk 'NR > 1 { print $1 }'
}

# orphans_among PID...: prints those whose parent is not in the list, and that started after the service's first root.
# What started earlier, such as a supervisor, cannot descend from it.
orphans_among() {
    root=${found%%[!0-9]*}
    inspect "$root" || return 0
    root_started=$started
    for pid; do
        inspect "$pid" || continue
        case " $* " in *" $parent "*) continue ;; esac
        if [ $((started > root_started || (started == root_started && pid > root))) = 1 ]; then echo "$pid"; fi
    done
}

# Records why the fault may have been incomplete. The run reports it.
doubt() {
    printf '%s\n' "$*" >>"$lease/doubt"
}

# Succeeds if the service has a process, and sets `found` to its roots.
running() {
    found=$(roots) && [ -n "$found" ]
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

# Two faults, of one run or of two, may choose overlapping victims at the same moment. They take turns by a lock on the
# victims' topmost ancestor, which lasts until `unlock_family` or the end of the script.
lock_family() {
    top=$1
    while inspect "$top" && [ "$parent" -gt 1 ]; do top=$parent; done
    [ ! -r "/proc/$top" ] || { exec 8<"/proc/$top" && flock -w 5 8; }
}

unlock_family() {
    exec 8<&-
}

# Reads lines of `tree`, and fails unless each process may be a victim.
check_victims() {
    while read -r pid _ state _; do
        case $pid in 1 | 2 | "$$" | "$runner") fail "its process tree holds init or Shaketable itself" ;; esac
        [ "$state" != T ] || fail "process $pid is already frozen by something else"
        kill -s 0 "$pid" 2>/dev/null || ! inspect "$pid" || fail "no permission to signal process $pid"
    done
}

# Records the service's processes as the victims of this lease.
choose_victims() {
    running || fail "the service has no running process"
    lock_family "${found%%[!0-9]*}"
    chosen=$(members)
    [ -n "$chosen" ] || fail "the service has no running process"
    echo "$chosen" | check_victims || exit 1
    narrow_victims
    echo "$chosen" >"$victims" || fail "cannot write to $lease"
}

# Adds the processes that were born since the victims were chosen. It returns 1 if there are none.
add_newcomers() {
    newcomers=$(tree $(survivors) $(detached) | among_targets |
        awk 'NR == FNR { known[$1]; next } !($1 in known)' "$victims" -)
    [ -n "$newcomers" ] || return 1
    echo "$newcomers" >>"$victims" || fail "cannot write to $lease"
}

# A running parent can fork, so look again until the stopped tree no longer grows.
freeze() {
    choose_victims
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        signal_survivors STOP
        within 200 all_stopped || fail "its processes did not stop"
        if ! add_newcomers; then
            ! none_survive || fail "the service has no running process"
            unlock_family
            return 0
        fi
    done
    fail "its process tree kept growing"
}

# The youngest go first, because su, sudo and runuser stop themselves again while their child is stopped.
continue_survivors() {
    sort -k 2,2nr -k 1,1nr "$victims" | while read -r victim since _; do
        if pinned "$victim" "$since"; then kill -s CONT "$victim" 2>/dev/null; fi
    done
    ! any_in_state T
}

# The lock keeps another fault from rightly freezing them again before they have been checked.
thaw() {
    set -- $(survivors)
    [ $# -gt 0 ] || return 0
    lock_family "$1"
    within 200 continue_survivors || fail "its processes are still stopped"
    unlock_family
}

end_freeze() {
    if [ -e "$lease/held" ] && ! all_stopped; then doubt "something else thawed its processes before it was due to end"; fi
    thaw
    thaw_parents
}

# Frozen first, so that no parent sees a child die and replaces it.
crash() {
    freeze
    set -- $(survivors)
    kill -s KILL "$@" 2>/dev/null
    kill_survivors
    thaw_parents
}

# stop SIGNAL GRACE: sends the signal, and kills what is left after GRACE hundredths of a second.
stop() {
    choose_victims
    unlock_family
    clock
    echo $((now + $2)) >"$lease/stopping" || fail "cannot write to $lease"
    finish_stop "$1"
    # What it started while it shut down has the same deadline. A replacement for one named process is spared.
    [ -n "$command_name" ] || ! add_newcomers || finish_stop
}

# stop_first SIGNAL GRACE: like `stop`, but only the first process gets the signal, as in a container.
stop_first() {
    choose_victims
    unlock_family
    clock
    echo $((now + $2)) >"$lease/stopping" || fail "cannot write to $lease"
    kill -s "$1" "${found%%[!0-9]*}" || fail "cannot send $1"
    finish_stop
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

# A daemon may write its pidfile and then fail to boot. A run would see that, and without one the undo watches for it.
stays_running() {
    [ -z "${SHAKETABLE_UNWATCHED:-}" ] || ! within 300 not_running || within 200 running 2>/dev/null
}

not_running() {
    ! running 2>/dev/null
}

# remove_stale_pidfile PATH: a killed process that its parent has not reaped looks alive to many a start command.
remove_stale_pidfile() {
    { read -r pid _ <"$1" || [ -n "$pid" ]; } 2>/dev/null && grep -q "^$pid " "$victims" && none_survive || return 0
    if [ -e "/proc/$pid" ] && ! inspect "$pid"; then rm -f "$1" 2>/dev/null; fi
    return 0
}

# Waits until the service's own supervisor has restarted it, or the fault's time is up.
await_supervisor() {
    { read -r ends <"$lease/ends"; } 2>/dev/null && same_boot || return 0
    clock
    within $((ends - now)) running 2>/dev/null
}
