#!/bin/sh
# A TET test case as such suites are written: each purpose is a whole story, and most tidy up after themselves.
# shellcheck disable=SC2034,SC1091

iclist="ic1 ic2 ic3 ic4"
ic1="label_msdos label_gpt"
ic2="use_ext4 use_xfs use_btrfs"
ic3="too_large format_mounted"
ic4="leave_mounted clear_disk"

must() {
    ./inside.sh "$@" || { cti_fail "$* failed" && exit; }
}

must_not() {
    if ./inside.sh "$@"; then cti_fail "$* was accepted" && exit; fi
}

make_and_mount() {
    must parted -s "$ST_DISK" mkpart primary 1MiB 321MiB
    must "mkfs.$1" -q "$2" "${ST_DISK}p1"
    must mount "${ST_DISK}p1" /mnt/1
}

use() {
    make_and_mount "$@"
    must sh -c 'echo hello >/mnt/1/file'
    must umount /mnt/1
    must mount "${ST_DISK}p1" /mnt/1
    must grep -qx hello /mnt/1/file
    must umount /mnt/1
    must parted -s "$ST_DISK" rm 1
    cti_pass
}

label_msdos() { must parted -s "$ST_DISK" mklabel msdos && cti_pass; }
label_gpt() { must parted -s "$ST_DISK" mklabel gpt && cti_pass; }
use_ext4() { use ext4 -F; }
use_xfs() { use xfs -f; }
use_btrfs() { use btrfs -f; }
too_large() { must_not parted -s "$ST_DISK" mkpart primary 321MiB 2GiB && cti_pass; }
leave_mounted() { make_and_mount xfs -f && cti_pass; }

format_mounted() {
    make_and_mount ext4 -F
    must_not mkfs.ext4 -q -F "${ST_DISK}p1"
    must umount /mnt/1
    cti_pass
}

clear_disk() {
    ./inside.sh umount /mnt/1
    must parted -s "$ST_DISK" rm 1
    cti_pass
}

. "$TET_ROOT/lib/xpg3sh/tcm.sh"
