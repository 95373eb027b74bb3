"""A scratch disk in a private mount namespace, the model of it, and the kernel's own view of it. Needs root."""

import fcntl
import os
import struct
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import shaketable as st

DISK_MIB, PARTITION_MIB = 700, 320  # XFS needs 300.
_LOOP_CTL_GET_FREE, _LOOP_CONFIGURE, _AUTOCLEAR, _PARTSCAN = 0x4C82, 0x4C0A, 4, 8
# The namespace gets a /dev of its own, so that nothing in it can name another disk.
_HOLD = """
mount -t tmpfs -o size=1m none /dev && mount -t tmpfs -o size=1m none /mnt && mkdir /mnt/1 /mnt/2 &&
mknod /dev/null c 1 3 && mknod /dev/urandom c 1 9 && mknod "$1" b "$2" "$3" && echo ready && exec cat
"""


@dataclass
class Partition:
    filesystem: str | None = None
    mounted: bool = False
    text: str | None = None


@dataclass
class Disk:
    label: str | None = None
    partitions: dict[int, Partition] = field(default_factory=dict)

    @property
    def is_busy(self) -> bool:
        return any(partition.mounted for partition in self.partitions.values())


def outline(disk: Disk) -> str:
    """Both models count states by this, which leaves out the kind of label, the numbers and the files."""
    stages = [f"{each.filesystem or 'raw'}{' mounted' * each.mounted}" for each in disk.partitions.values()]
    return ", ".join(sorted(stages)) or ("labelled" if disk.label else "blank")


def scratch_disk(env: st.Env) -> Iterator[dict[str, object]]:
    """The kernel frees the device and the namespace when this process lets go of them, even if it is killed."""
    with ExitStack() as stack:
        image = stack.enter_context((env.workdir / "disk.img").open("w+b"))
        image.truncate(DISK_MIB * 2**20)
        device, descriptor = _attach(image.fileno())
        stack.callback(os.close, descriptor)
        number = os.fstat(descriptor).st_rdev
        command = ["unshare", "--mount", "--propagation", "private", "sh", "-c", _HOLD, "sh", device]
        command += [str(os.major(number)), str(os.minor(number))]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = stack.enter_context(subprocess.Popen(command, start_new_session=True, **pipes))
        assert holder.stdout.readline() == b"ready\n", "no private mount namespace"
        yield {"disk": device, "holder": holder.pid}


def _attach(image: int) -> tuple[str, int]:
    configuration = struct.pack("=II52xI240x", image, 0, _AUTOCLEAR | _PARTSCAN)
    with Path("/dev/loop-control").open("rb") as control:
        for _ in range(100):
            device = f"/dev/loop{fcntl.ioctl(control, _LOOP_CTL_GET_FREE)}"
            descriptor = os.open(device, os.O_RDWR)
            try:
                fcntl.ioctl(descriptor, _LOOP_CONFIGURE, configuration)
            except OSError:  # Someone else took it first, and it stays theirs.
                os.close(descriptor)
            else:
                return device, descriptor
    raise OSError("no loop device could be attached")


def kernel_agrees(session: dict[str, object], disk: Disk) -> None:
    name = Path(session["disk"]).name
    sizes = {
        int((each / "partition").read_text()): int((each / "size").read_text()) // 2048
        for each in Path("/sys/block", name).glob(f"{name}p*")
    }
    assert sizes == dict.fromkeys(disk.partitions, PARTITION_MIB), f"the kernel has the partitions {sizes}"
    table = map(str.split, Path(f"/proc/{session['holder']}/mounts").read_text().splitlines())
    mounts = sorted((place, kind) for source, place, kind, *_ in table if source.startswith(f"{session['disk']}p"))
    modelled = sorted((f"/mnt/{n}", each.filesystem) for n, each in disk.partitions.items() if each.mounted)
    assert mounts == modelled, f"the kernel has the mounts {mounts}"
