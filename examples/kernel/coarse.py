"""The coarse model: the purposes of disk_tests.sh, unchanged, each with a precondition and an effect."""

from loop_disk import Disk, Partition, kernel_agrees, outline, scratch_disk

import shaketable as st

system = st.System("kernel, coarse", state=Disk)
system.session(scratch_disk)
system.check(kernel_agrees)
system.abstraction(outline)


def purpose(name: str):
    return system.script("disk_tests.sh", name).model


@purpose("label_msdos")
def _(disk: Disk) -> None:
    st.assume(not disk.is_busy)
    disk.label, disk.partitions = "msdos", {}


@purpose("label_gpt")
def _(disk: Disk) -> None:
    st.assume(not disk.is_busy)
    disk.label, disk.partitions = "gpt", {}


@purpose("use_ext4")
@purpose("use_xfs")
@purpose("use_btrfs")
def needs_an_empty_table(disk: Disk) -> None:
    st.assume(disk.label and not disk.partitions)


@purpose("too_large")
def _(disk: Disk) -> None:
    st.assume(disk.label)


@purpose("format_mounted")
def _(disk: Disk) -> None:
    needs_an_empty_table(disk)
    disk.partitions[1] = Partition("ext4")


@purpose("leave_mounted")
def _(disk: Disk) -> None:
    needs_an_empty_table(disk)
    disk.partitions[1] = Partition("xfs", mounted=True)


@purpose("clear_disk")
def _(disk: Disk) -> None:
    st.assume(disk.partitions)
    disk.partitions = {}
