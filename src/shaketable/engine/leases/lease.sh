# shellcheck shell=sh disable=SC2154,SC2317,SC2015
# Carries out the verbs of one lease: sh lease.sh arm | inject | renew | over | undo | rescue | heal
#
# It follows common.sh and the lease's terms, which lease.py writes:
#   timeout_s, undo_timeout_s  the time limits of the scripts
#   lasts                      how long the fault lasts, in hundredths of a second
#   grace                      how much longer the timer waits, in hundredths, so that the runner can undo it first
#   lead                       how much longer it may wait to be injected, in hundredths
#   nap                        the seconds between two checks of the timer
#   is_renewed                 set if the run keeps renewing the lease
#   close_copies               a function that marks the copies in the ledger as healed
#
# The lease's state is kept in files beside this one. Healing only removes and renames them, so it works on a full disk.
#   open     not known to be healed        armed    may still be injected
#   touched  injection has begun           held     injection was confirmed
#   ends     when the fault is due to end  before   what confirm answered before the injection
#   healed   the undo is confirmed         lost     the folder was deleted before it reported the injection

lease=$(dirname "$0")
export SHAKETABLE_LEASE="$lease"
log=/dev/null
late=

# Tells the undo that no run will check its result, so it must check for itself.
unwatched() {
    export SHAKETABLE_UNWATCHED=yes
}

# Opens the lock file as descriptor 9.
begin() {
    exec 9<"$lease/lock"
}

# Output goes to a file: a pipe would break, and end the undo, when the runner dies.
open_log() {
    if (echo >"$lease/$1.log") 2>/dev/null; then log=$lease/$1.log; fi
}

# Fails with the end of the log, followed by the message $1.
give_up() {
    said=$(tail -c 2000 "$log")
    fail "${said:+$said
}$1"
}

# step NAME SECONDS [PINFILE]: run NAME.sh in a process group that is killed at the limit.
step() {
    timeout -s KILL "$2" sh "$lease/$1.sh" </dev/null >>"$log" 2>&1 9<&- &
    child=$!
    if [ -n "${3:-}" ] && inspect "$child"; then echo "$child $started" >"$lease/$3"; fi
    wait "$child" 2>/dev/null
    status=$?
    [ -z "${3:-}" ] || rm -f "$lease/$3"
    return "$status"
}

how_it_ended() {
    if [ "$status" = 137 ]; then echo "($1 was killed at its deadline)"; else echo "($1 exited with $status)"; fi
}

# Kills the process group whose leader is recorded in the file $1, if that process still runs.
kill_group_in() {
    { read -r pid since <"$lease/$1"; } 2>/dev/null || return 0
    if [ "$pid" != $$ ] && same_boot && pinned "$pid" "$since"; then kill -s KILL -- "-$pid" "$pid" 2>/dev/null; fi
}

renew() {
    clock
    echo $((now + lasts)) >"$lease/ends.new" && mv "$lease/ends.new" "$lease/ends"
}

expired() {
    clock
    { read -r ends <"$lease/ends"; } 2>/dev/null || return 0
    [ "$now" -ge $((ends + grace)) ]
}

holds_or_disarmed() {
    [ ! -e "$lease/armed" ] || step confirm "$timeout_s" injector
}

# Succeeds if confirm says that the fault is gone. A confirm that could not run, or was killed, proves nothing.
gone() {
    ! step confirm "$timeout_s" && [ "$status" -lt 126 ]
}

confirm_answer() {
    echo "$status $(cksum <"$log")"
}

# What broke an undo may break confirm too, so then confirm must give the same answer that it gave before the fault.
as_before() {
    open_log confirm
    gone && [ "$(confirm_answer)" = "$(cat "$lease/before")" ]
}

# The timer keeps the files in its memory, so that it can heal after its folder has been deleted.
memorise() {
    memorised=0
    for path in "$lease"/*; do
        [ -f "$path" ] || continue
        memorised=$((memorised + 1))
        eval "path_$memorised=\$path text_$memorised=\$(cat \"\$path\" && echo .)"
    done
    [ -e "$lease/lease.sh" ] || memorised=
}

# Puts back the files that `memorise` has kept.
recall() {
    [ -n "$memorised" ] && mkdir -p "${lease%/*}" || return 1
    [ -O "$lease" ] && [ ! -L "$lease" ] || mkdir -m 700 "$lease" || return 1
    number=0
    while [ $((number += 1)) -le "$memorised" ]; do
        eval "path=\$path_$number text=\$text_$number"
        [ -e "$path" ] || printf %s "${text%.}" >"$path"
    done
}

arm() {
    lasts=$((lasts + lead))
    renew || fail "cannot write to $lease"
    setsid -f sh "$0" timer </dev/null >/dev/null 2>&1 || fail "cannot start the timer with setsid"
    within 500 test -s "$lease/timer" || fail "the timer did not start"
}

# Runs detached until the fault is healed. Once the lease has expired, it tries the undo up to three times.
timer() {
    unwatched
    inspect $$ && echo "$$ $started" >"$lease/timer"
    attempts=3 memorised=''
    while [ ! -e "$lease/healed" ] && [ "$attempts" -gt 0 ]; do
        if [ ! -e "$lease/open" ] || [ ! -e "$lease/lease.sh" ]; then
            sleep 0.2 9<&- # Whoever is deleting the folder gets to finish.
            [ ! -e "$lease/healed" ] && recall || return 0
            [ -z "$is_renewed" ] || renew # The deadline in its memory is an old one.
        fi
        [ -n "$memorised" ] || [ ! -e "$lease/held" ] || memorise
        # An injection under way holds the lock, and renews the lease when it is done.
        if expired && begin && flock 9; then
            if expired; then
                attempts=$((attempts - 1))
                # It must not look again: the run may remove the healed folder, which it would then put back.
                (undo_locked) && return 0
            fi
            flock -u 9
        fi
        sleep "$nap" 9<&-
    done
}

inject() {
    begin
    flock 9 || fail "cannot take the lock with flock"
    if [ ! -e "$lease/armed" ] || expired; then fail "its lease had run out"; fi
    open_log inject
    if [ -e "$lease/confirm.sh" ]; then
        if step confirm "$timeout_s" injector; then
            fail "confirm succeeded before the injection, so the fault was already in place, or confirm cannot fail"
        fi
        confirm_answer >"$lease/before"
    fi
    open_log inject
    [ -e "$lease/armed" ] || fail "its lease had run out"
    true >"$lease/touched" || fail "cannot write to $lease"
    step inject "$timeout_s" injector || give_up "$(how_it_ended inject)"
    if [ -e "$lease/confirm.sh" ]; then
        within 200 holds_or_disarmed || give_up "inject succeeded, but confirm did not"
        [ -e "$lease/armed" ] || fail "it was undone before it was confirmed"
    fi
    true >"$lease/held"
    renew
    return 0
}

# Undoes the fault, checks that it is gone, and closes the lease. The caller holds the lock.
undo_locked() {
    rm -f "$lease/armed"
    [ ! -e "$lease/healed" ] || return 0
    kill_group_in injector
    if [ -e "$lease/touched" ] || ! same_boot; then
        open_log undo
        if ! step undo "$undo_timeout_s"; then
            # With nothing to undo, an undo may fail. Then only confirm can clear it.
            ending=$(how_it_ended undo)
            [ -e "$lease/before" ] && { [ -n "$late" ] || [ ! -e "$lease/held" ]; } && (within 300 as_before) ||
                give_up "$ending"
        elif [ -e "$lease/confirm.sh" ]; then
            within 300 gone || give_up "(after the undo, confirm does not show that the fault is gone)"
        elif [ -e "$lease/lost" ] && same_boot; then
            fail "its lease was deleted during the injection, so what it hit is not known"
        fi
    fi
    mv "$lease/open" "$lease/healed" || fail "its lease was deleted during the undo"
    close_copies
    kill_group_in timer
    return 0
}

undo() {
    rm -f "$lease/armed"
    begin
    until flock -w 1 9; do
        [ $? = 1 ] || fail "cannot take the lock with flock"
        kill_group_in injector
    done
    undo_locked
}

case $1 in
arm | timer | inject | renew | undo) "$1" ;;
over) exec sh "$lease/over.sh" ;;
rescue) unwatched && undo ;;
heal) unwatched && late=yes && undo ;; # Someone may have undone it by hand since.
*) fail "unknown verb $1" ;;
esac
