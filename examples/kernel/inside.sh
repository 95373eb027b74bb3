#!/bin/sh
# Runs a command in the session's mount namespace, whose /dev holds only the scratch disk and its partitions.
: "${ST_DISK:?}" "${ST_HOLDER:?}"
PATH=$PATH:/usr/sbin:/sbin
# shellcheck disable=SC2016
exec nsenter --mount="/proc/$ST_HOLDER/ns/mnt" sh -c '
    rm -f "$ST_DISK"p*
    for each in /sys/block/"${ST_DISK##*/}"/*/partition; do
        [ -e "$each" ] || continue
        IFS=: read -r major minor <"${each%/*}/dev" && read -r n <"$each" && mknod "${ST_DISK}p$n" b "$major" "$minor"
    done
    exec "$@"' sh "$@"
