"""Makes container images from this machine's own programs, so that a lab pulls nothing."""

import hashlib
import io
import json
import os
import platform
import re
import shutil
import subprocess
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shaketable.core.errors import input_error
from shaketable.targets.lab.lab import search_path

HELPER = "lab/helper:1"
_HELPER_PROGRAMS = """
    sh awk sed grep find xargs nft ip tc strace
    basename cat chmod chown cp cut date dd df dirname du env expr false head id kill ln ls mkdir mkfifo mktemp mv nice
    nohup nproc od printf readlink realpath rm rmdir seq sleep sort stat sync tail tee test timeout touch tr true
    truncate uname uniq wc
    chrt fallocate findmnt flock getconf ionice losetup lsblk mount mountpoint nsenter prlimit renice setpriv setsid
    taskset umount unshare
"""
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_ACCOUNTS = {
    "/etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "/etc/group": "root:x:0:\nnogroup:x:65534:\n",
}


@dataclass(frozen=True)
class Image:
    """An image that holds some of this machine's programs, their libraries, and no shell unless one is listed."""

    name: str
    programs: Sequence[str]  # Names on the PATH, or paths. Each is on the image's PATH.
    command: Sequence[str] = ()
    entrypoint: Sequence[str] = ()
    copied: Sequence[str] = ()  # Files and folders of this machine, which keep their paths.
    written: Mapping[str, str] = field(default_factory=dict)  # The text of further files, by path.
    links: Mapping[str, str] = field(default_factory=dict)
    config: Mapping[str, object] = field(default_factory=dict)  # Further keys of the image's config, such as User.

    def save(self, archive: Path) -> None:
        """Write the image in the format of `docker save`, which Podman and containerd also read."""
        layer = self._layer()
        config = {"Env": ["PATH=/usr/bin:/bin"], "Cmd": [*self.command], "Entrypoint": [*self.entrypoint]}
        description = {
            "architecture": _ARCHITECTURES.get(platform.machine(), platform.machine()),
            "os": "linux",
            "config": {**config, **self.config},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
        }
        manifest = [{"Config": "config.json", "RepoTags": [self.name], "Layers": ["layer.tar"]}]
        with tarfile.open(archive, "w") as tar:
            _add(tar, "layer.tar", layer)
            _add(tar, "config.json", json.dumps(description).encode())
            _add(tar, "manifest.json", json.dumps(manifest).encode())

    def _layer(self) -> bytes:
        programs = {Path(name).name: locate(name) for name in self.programs}
        copied = [file for path in self.copied for file in (Path(path), *Path(path).rglob("*")) if file.is_file()]
        linked = [*programs.values(), *(file for file in copied if file.suffix == ".so")]
        files = {str(file): file for file in (*programs.values(), *copied, *_libraries(linked))}
        links = {f"{top}/{name}": str(file) for name, file in programs.items() for top in ("/bin", "/usr/bin")}
        written = {**_ACCOUNTS, **self.written}
        layer = io.BytesIO()
        with tarfile.open(fileobj=layer, mode="w") as tar:
            folders = {str(folder) for path in (*files, *links, *written) for folder in Path(path).parents[:-1]}
            for folder in sorted(folders - {"/tmp"}):
                _add(tar, folder, kind=tarfile.DIRTYPE)
            _add(tar, "/tmp", kind=tarfile.DIRTYPE, mode=0o1777)
            for path, file in files.items():
                _add(tar, path, file.read_bytes())
            for path, text in written.items():
                _add(tar, path, text.encode())
            for path, target in {**links, **self.links}.items():
                if path not in files:
                    _add(tar, path, kind=tarfile.SYMTYPE, target=target)
        return layer.getvalue()


def locate(program: str) -> Path:
    found = shutil.which(program, path=search_path())
    if found is None:
        raise input_error(f"An image needs the program {program}, which is not on this machine.", "Install it.")
    return Path(found).resolve()


def standard_images() -> list[Image]:
    """The images that each lab has: a small web server with a shell, and the helper of faults."""
    applets = subprocess.run([locate("busybox"), "--list"], capture_output=True, text=True, check=True).stdout.split()
    busybox = Image(
        "lab/busybox:1",
        ["busybox"],
        command=["httpd", "-f", "-h", "/www"],
        written={"/www/index.html": "hello\n"},
        links={f"/bin/{applet}": "/usr/bin/busybox" for applet in applets},
    )
    return [busybox, Image(HELPER, _HELPER_PROGRAMS.split(), command=["sh"], copied=["/etc/protocols"])]


def _libraries(programs: Sequence[Path]) -> list[Path]:
    # ldd fails for a static program, which needs none.
    listed = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=False).stdout
    return [Path(os.path.normpath(path)) for path in sorted(set(re.findall(r"(/\S+) \(0x", listed)))]


def _add(
    tar: tarfile.TarFile,
    path: str,
    content: bytes = b"",
    *,
    kind: bytes = tarfile.REGTYPE,
    mode: int = 0o755,
    target: str = "",
) -> None:
    entry = tarfile.TarInfo(path.lstrip("/"))
    entry.type, entry.mode, entry.size, entry.linkname = kind, mode, len(content), target
    tar.addfile(entry, io.BytesIO(content))
