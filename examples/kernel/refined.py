"""The refined model: each operation is one small shell fragment, so that a walk can put them in any order."""

from loop_disk import DISK_MIB, PARTITION_MIB, Disk, Partition, kernel_agrees, outline, scratch_disk

import shaketable as st

system = st.System("kernel, refined", state=Disk)
system.session(scratch_disk)
system.check(kernel_agrees)
system.abstraction(outline)

N = st.Integer(1, 2)
FILESYSTEM = st.Choice("ext4", "xfs", "btrfs")

label = system.shell(
    "label",
    './inside.sh parted -s "$ST_DISK" mklabel "$ST_KIND"',
    params={"kind": st.Choice("msdos", "gpt")},
    refused=[1],
)
add = system.shell(
    "add",
    f"""
    start=$((1 + (ST_N - 1) * {PARTITION_MIB}))
    ./inside.sh parted -s "$ST_DISK" mkpart primary "${{start}}MiB" "$((start + ST_MIB))MiB"
    ./inside.sh wipefs -aq "${{ST_DISK}}p$ST_N" || exit 2
    """,
    # parted gives a new partition the lowest free number.
    params={"n": lambda disk: sorted({1, 2} - set(disk.partitions))[:1], "mib": st.Choice(PARTITION_MIB, 2 * DISK_MIB)},
    refused=[1],
    weight=2,
)
delete = system.shell("delete", './inside.sh parted -s "$ST_DISK" rm "$ST_N"', params={"n": N}, refused=[1])
format_ = system.shell(
    "format",
    """
    case $ST_FILESYSTEM in ext4) force=-F ;; *) force=-f ;; esac
    ./inside.sh "mkfs.$ST_FILESYSTEM" -q "$force" "${ST_DISK}p$ST_N"
    """,
    params={"n": N, "filesystem": FILESYSTEM},
    refused=[1],
    timeout="60s",
)
mount = system.shell("mount", './inside.sh mount "${ST_DISK}p$ST_N" "/mnt/$ST_N"', params={"n": N}, refused=[32])
unmount = system.shell("unmount", './inside.sh umount "/mnt/$ST_N"', params={"n": N}, refused=[32])
write = system.shell(
    "write", 'echo "$ST_TEXT" | ./inside.sh tee "/mnt/$ST_N/file"', params={"n": N, "text": st.Choice("old", "new")}
)
read = system.shell("read", './inside.sh cat "/mnt/$ST_N/file"', params={"n": N}, refused=[1])


def partition(disk: Disk, n: int) -> Partition:
    st.require(n in disk.partitions)
    return disk.partitions[n]


@label.model
def _(disk: Disk, kind: str) -> None:
    st.require(not disk.is_busy)
    disk.label, disk.partitions = kind, {}


@add.model
def _(disk: Disk, n: int, mib: int) -> None:
    st.require(disk.label and mib < DISK_MIB)
    disk.partitions[n] = Partition()


@delete.model
def _(disk: Disk, n: int) -> None:
    st.require(not partition(disk, n).mounted)
    del disk.partitions[n]


@format_.model
def _(disk: Disk, n: int, filesystem: str) -> None:
    st.require(not partition(disk, n).mounted)
    disk.partitions[n] = Partition(filesystem)


@mount.model
def _(disk: Disk, n: int) -> None:
    st.require(partition(disk, n).filesystem and not partition(disk, n).mounted)
    disk.partitions[n].mounted = True


@unmount.model
def _(disk: Disk, n: int) -> None:
    st.require(partition(disk, n).mounted)
    disk.partitions[n].mounted = False


@write.model
def _(disk: Disk, n: int, text: str) -> None:
    st.assume(n in disk.partitions and disk.partitions[n].mounted)
    disk.partitions[n].text = text


@read.model
def _(disk: Disk, n: int) -> str | None:
    st.require(partition(disk, n).mounted and partition(disk, n).text)
    return disk.partitions[n].text
