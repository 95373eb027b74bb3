# shellcheck shell=sh disable=SC2154,SC2046,SC2317,SC2015
# Delays or fails a container's calls to its disks, with strace. It follows process.sh.
# The volume itself is not touched, because other containers and the host may share its file system.

tracer_of() {
    awk '$1 == "TracerPid:" { print $2 }' "/proc/$1/status" 2>/dev/null
}

all_traced_by() {
    for pid in $(survivors); do
        [ "$(tracer_of "$pid")" = "$1" ] || ! inspect "$pid" || return 1
    done
}

tracer_is_gone() {
    ! pinned "$tracer" "$tracer_started"
}

# tamper CALLS EFFECT: the tracer writes itself down before it becomes strace, so that an undo always finds it.
tamper() {
    choose_victims
    unlock_family
    all_traced_by 0 || fail "something else traces its processes already"
    # shellcheck disable=SC2016
    setsid sh -c 'echo "$$ $(cut -d" " -f22 /proc/$$/stat)" >"$0/tracer" && [ -e "$0/armed" ] && exec "$@"' "$lease" \
        strace -f -q -I 1 -o "$lease/calls.log" -e signal=none -e "trace=$1" -e "inject=$1:$2" \
        $(survivors | sed 's/^/-p /') </dev/null >/dev/null 2>"$lease/strace.log" &
    within 500 all_traced_by $! || fail "strace did not attach: $(tail -n 1 "$lease/strace.log")"
}

# Errors may well end the container. In any other case, the fault has not lasted as long as the report says.
doubt_early_end() {
    if ! none_survive; then
        doubt "its strace ended before the fault was due to end"
    elif [ "$1" != error=EIO ]; then
        doubt "its container ended or restarted before the fault was due to end"
    fi
}

# end_tampering EFFECT: the kernel lets the processes go when their tracer ends.
end_tampering() {
    { read -r tracer tracer_started <"$lease/tracer"; } 2>/dev/null && same_boot || return 0
    if [ -e "$lease/held" ] && [ ! -e "$lease/released" ] && tracer_is_gone; then doubt_early_end "$1"; fi
    touch "$lease/released" 2>/dev/null
    tracer_is_gone || kill -s TERM "$tracer"
    within 200 tracer_is_gone || kill -s KILL "$tracer"
    within 300 tracer_is_gone || fail "strace (pid $tracer) outlived SIGKILL"
    if [ -e "$lease/held" ] && [ -e "$lease/calls.log" ] && ! grep -q 'sync\|pwrite' "$lease/calls.log"; then
        doubt "its container synced no file while the fault lasted"
    fi
}
