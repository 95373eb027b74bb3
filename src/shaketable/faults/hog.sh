# shellcheck shell=sh disable=SC2154,SC2046,SC2015,SC2016,SC2317
# Takes a host's CPU or memory. It follows process.sh, and the processes that it starts are its victims.

hog_while=/ # The processes also end when this path goes.

# hog SCRIPT ARGUMENT: starts one process, which ends by itself once the lease is closed, even if it was never written down.
hog() {
    setsid sh -c "echo 1000 >/proc/self/oom_score_adj; $1" hog "$lease/open" "$2" "$hog_while" </dev/null >/dev/null 2>&1 &
    inspect $! && echo "$! $started" >>"$victims" || fail "cannot start a process, or write to $lease"
}

# take_cpu CORES: starts a busy loop for each core. 0 means all cores.
take_cpu() {
    cores=$1
    [ "$cores" != 0 ] || cores=$(nproc)
    while [ "$cores" -gt 0 ]; do
        hog 'while [ -e "$1" ] && [ -e "$3" ]; do i=0; while [ $i -lt 10000 ]; do i=$((i + 1)); done; done' ''
        cores=$((cores - 1))
    done
    within 200 any_in_state R || fail "the busy loops did not start"
}

# holds_kib KIB: succeeds if the processes hold at least that much memory.
holds_kib() {
    for pid in $(tree $(survivors) | awk '{ print $1 }'); do cat "/proc/$pid/status"; done 2>/dev/null |
        awk -v least="$1" '$1 == "VmRSS:" || $1 == "VmSwap:" { sum += $2 } END { exit sum < least }'
}

# take_memory KIB: feeds tail a line that never ends, which tail must keep in memory.
take_memory() {
    spare=$(awk '$1 == "MemTotal:" { all = $2 } $1 == "MemAvailable:" { print int($2 - all * 0.03 - 262144) }' /proc/meminfo)
    [ "$1" -le "$spare" ] || fail "the host can spare only $((spare / 1024)) MiB"
    hog '{ head -c "$2" /dev/zero; while [ -e "$1" ] && [ -e "$3" ]; do sleep 0.2; done; } | tail -n 1' $(($1 * 1024))
    within 60000 holds_kib "$1" || fail "the memory was not taken"
}

# release [KIB]: kills the processes. The kernel kills them first when memory runs out, which is recorded as a doubt.
release() {
    if [ -e "$lease/held" ] && same_boot && [ ! -e "$lease/released" ]; then
        [ "$(survivors | wc -l)" = "$(wc -l <"$victims")" ] && holds_kib "${1:-0}" ||
            echo "its processes were killed before its end" >>"$lease/doubt"
        true >"$lease/released"
    fi 2>/dev/null
    for pid in $(survivors); do kill -s KILL -- "-$pid" "$pid" 2>/dev/null; done
    within 500 none_survive || fail "its processes outlived SIGKILL"
}
