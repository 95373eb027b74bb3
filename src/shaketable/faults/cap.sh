# shellcheck shell=sh disable=SC2154,SC2046,SC2317
# Lowers one soft limit of a service's processes. It follows process.sh. The caller sets `resource` to prlimit's name for
# the limit, `title` to its name in /proc/PID/limits, `cap` to its new value, and `cap_mark` to a number that starts with 420.
#
# A capped process gets `cap_mark` as its limit of resident memory, which Linux ignores. Children inherit the mark with the
# cap, so the undo finds them even if they detach. The mark also keeps a second cap from taking the first for the original.

rss_title='resident set'

# soft_limit PID TITLE: prints the limit. It reads /proc, which anyone may do, whereas prlimit needs rights.
soft_limit() {
    awk -v title="Max $2" 'index($0, title) == 1 { $0 = substr($0, length(title) + 1); print $1 }' "/proc/$1/limits" 2>/dev/null
}

# prlimit_of PID OPTION. Root without CAP_SYS_RESOURCE must act as the process's own user.
prlimit_of() {
    prlimit --pid "$1" "$2" 2>/dev/null ||
        setpriv $(awk '/^Uid:/ { print "--reuid", $2 } /^Gid:/ { print "--regid", $2 }' "/proc/$1/status" 2>/dev/null) \
            --clear-groups prlimit --pid "$1" "$2" 2>/dev/null
}

# set_limit PID RESOURCE TITLE VALUE
set_limit() {
    prlimit_of "$1" "--$2=$4:"
    [ "$(soft_limit "$1" "$3")" = "$4" ] || ! inspect "$1" || fail "cannot set the $3 limit of process $1 to $4"
}

cap_process() {
    was=$(soft_limit "$1" "$title") rss_was=$(soft_limit "$1" "$rss_title")
    case $rss_was in
    '') return 0 ;; # It has ended.
    "$cap_mark") ;; # It was born to a process that has been capped already.
    420???????) fail "process $1 is already capped by another fault" ;;
    *)
        prlimit_of "$1" "--$resource" >/dev/null || ! inspect "$1" ||
            fail "no permission to change the limits of process $1: that needs its own user, or CAP_SYS_RESOURCE"
        [ "$was" = unlimited ] || [ "$was" -gt "$cap" ] || fail "process $1 is already limited to $was"
        echo "$1 $was $rss_was" >>"$lease/limits" || fail "cannot write to $lease"
        set_limit "$1" rss "$rss_title" "$cap_mark"
        ;;
    esac
    set_limit "$1" "$resource" "$title" "$cap"
}

# The second pass is for children that were born before their parent's turn came.
cap() {
    choose_victims
    for pid in $(survivors); do cap_process "$pid"; done
    if add_newcomers; then
        for pid in $(echo "$newcomers" | cut -d' ' -f1); do cap_process "$pid"; done
    fi
    [ -s "$lease/limits" ] || fail "the service has no running process"
}

# A child that was born under the cap gets the limits that the top of the tree had.
# A process that has set a limit of its own since keeps it.
uncap_process() {
    set -- "$1" $(awk -v pid="$1" 'NR == 1 || $1 == pid { was = $2 " " $3 } END { print was }' "$lease/limits")
    limit=$(soft_limit "$1" "$title")
    if [ "$limit" = "$cap" ]; then
        set_limit "$1" "$resource" "$title" "$2"
    elif [ -n "$limit" ] && [ -e "$lease/held" ] && grep -q "^$1 " "$victims"; then
        if [ "$limit" = unlimited ] || [ "$limit" -gt "$cap" ]; then doubt "process $1 had raised its limit to $limit"; fi
    fi
    set_limit "$1" rss "$rss_title" "$3"
}

uncap() {
    same_boot || return 0
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        capped=$(grep -ls "^Max $rss_title  *$cap_mark " /proc/[0-9]*/limits | cut -d/ -f3)
        [ -n "$capped" ] || return 0
        [ -s "$lease/limits" ] || fail "the record of the original limits is gone"
        for pid in $capped; do uncap_process "$pid"; done
    done
    fail "new processes kept inheriting the cap"
}
