# shellcheck shell=sh disable=SC2154,SC2317
# The parts of a network fault beside its rules. It follows common.sh. The caller sets `table` and `handle`.

# shape RATE LEAF...: give each interface one slow class. Only the packets that the table marks go through it.
shape() {
    rate=$1
    shift
    devices=$(ip -o link show up | awk -F'[:@] *' '$2 != "lo" { print $2 }')
    for device in $devices; do
        ! tc qdisc show dev "$device" root | grep -qv ' 0: root' || fail "$device has traffic control of its own already"
    done
    for device in $devices; do
        echo "$device" >>"$lease/shaped" || fail "cannot write to $lease"
        tc qdisc add dev "$device" root handle "$handle:" htb &&
            tc class add dev "$device" parent "$handle:" classid "$handle:1" htb rate "$rate" quantum 60000 &&
            tc qdisc add dev "$device" parent "$handle:1" "$@" || exit 1
    done
}

# A moment later, so that word of the injection still gets out.
cut_control() {
    setsid -f sh -c "sleep 0.5; nft flush chain inet $table control" </dev/null >/dev/null 2>&1
}

restore() {
    nft "add table arp $table; delete table arp $table" 2>/dev/null
    nft "add table inet $table; delete table inet $table" || exit 1
    [ ! -e "$lease/shaped" ] || while read -r device; do
        if tc qdisc show dev "$device" root 2>/dev/null | grep -q " $handle: "; then
            tc qdisc del dev "$device" root || exit 1
        fi
    done <"$lease/shaped"
}
