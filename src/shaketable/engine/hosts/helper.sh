# shellcheck shell=sh disable=SC2317
# What runs in a helper container. A helper lasts while its run renews it, or while the timer of a lease runs in it.

has_timer() {
    for file in /var/tmp/shaketable-*/timer /tmp/shaketable-*/timer /dev/shm/shaketable-*/timer; do
        [ -e "${file%timer}open" ] && read -r pid _ <"$file" && [ -e "/proc/$pid/cwd" ] && return 0
    done
    return 1
}

renew_helper() {
    true >/dev/shm/renewed
}

# The timers end with the helper, so one that is told to stop undoes its faults first.
undo_leases() {
    for file in /var/tmp/shaketable-*/open /tmp/shaketable-*/open /dev/shm/shaketable-*/open; do
        [ ! -e "$file" ] || sh "${file%open}lease.sh" rescue &
    done
    wait
}

# live SECONDS: returns once the helper has been neither renewed nor needed for that long.
live() {
    trap 'undo_leases; exit' TERM
    idle=0
    while [ "$idle" -lt "$1" ]; do
        sleep 1
        idle=$((idle + 1))
        if rm /dev/shm/renewed 2>/dev/null || has_timer; then idle=0; fi
    done
}
