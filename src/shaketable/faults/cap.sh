# shellcheck shell=sh disable=SC2154,SC2046,SC2317
# Lowers one soft limit of a service's processes. It follows process.sh.
# The caller sets `resource` to prlimit's name for it, and `cap` to the new limit.

soft_limit() {
    prlimit --pid "$1" "--$resource" --noheadings --raw --output SOFT 2>/dev/null
}

set_limit() {
    prlimit --pid "$1" "--$resource=$2:" || ! inspect "$1" || fail "cannot set the limit of process $1"
}

cap() {
    choose_victims
    for pid in $(survivors); do
        was=$(soft_limit "$pid") || continue
        [ "$was" = unlimited ] || [ "$was" -gt "$cap" ] || fail "process $pid is already limited to $was"
        echo "$pid $was" >>"$lease/limits" || fail "cannot write to $lease"
        set_limit "$pid" "$cap"
        [ "$(soft_limit "$pid")" = "$cap" ] || ! inspect "$pid" || fail "the limit of process $pid did not change"
    done
    [ -s "$lease/limits" ] || fail "no permission to see the limits of its processes"
}

# A child that was born under the cap has inherited it, and gets the limit that the top of the tree had.
uncap() {
    [ -s "$lease/limits" ] && same_boot || return 0
    for _ in 1 2; do
        for pid in $(tree $(survivors) $(roots 2>/dev/null) | awk '{ print $1 }'); do
            [ "$(soft_limit "$pid")" = "$cap" ] || continue
            set_limit "$pid" "$(awk -v pid="$pid" 'NR == 1 || $1 == pid { was = $2 } END { print was }' "$lease/limits")"
        done
    done
}
