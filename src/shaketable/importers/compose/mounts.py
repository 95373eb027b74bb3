"""Gives the copy of a project its own storage, so that it cannot write to the user's files or volumes."""

import os
from pathlib import Path
from typing import Any

from shaketable.core.errors import InputError
from shaketable.importers.compose.project import ComposeProject, unescaped

_MOST_BYTES = 2**30
_MOST_FILES = 200_000
# Where the known images keep their data. A copy of a running database's files would be inconsistent.
_DATA_FOLDERS = ("/var/lib", "/data", "/bitnami", "/etcd-data", "/home/postgres")
# A container could reach the engine, or another server of this machine, through a socket in one of these.
_SOCKET_FOLDERS = (Path("/run"), Path("/var/run"))


class PrivateMounts:
    """The volumes of the copy. Each is new, and starts empty unless `contents` names a folder to fill it from."""

    def __init__(self, project: ComposeProject) -> None:
        self._project = project
        self.volumes: dict[str, dict[str, Any]] = {name: {} for name in project.config.get("volumes", {})}
        self.contents: dict[str, Path] = {}
        self.notes = [
            f"The volume '{name}' is replaced by an empty one."
            for name, volume in project.config.get("volumes", {}).items()
            if volume.get("external") or volume.get("driver_opts")
        ]
        self._stand_ins: dict[Path, str] = {}
        binds = [
            (name, mount)
            for name, service in project.services.items()
            for mount in service.get("volumes", [])
            if mount["type"] == "bind"
        ]
        for name, mount in binds:
            self._examine(name, mount)
        for name, mount in binds:
            if _source(mount) not in self._stand_ins and _may_hold_a_socket(_source(mount)):
                raise self._reaches_this_machine(name, _source(mount))

    def private(self, mount: dict[str, Any]) -> dict[str, Any]:
        """What the copy has in place of one of a service's mounts."""
        if mount["type"] != "bind":
            return mount
        volume = self._stand_ins.get(_source(mount))
        if volume is None:
            # With `Z`, SELinux would give the files to the copy alone, and the user's own containers would lose them.
            options = {key: each for key, each in mount.get("bind", {}).items() if key != "propagation"}
            if "selinux" in options:
                options["selinux"] = "z"
            return {**mount, "read_only": True, "bind": options}
        kept = {"target": mount["target"], "read_only": mount.get("read_only", False)}
        return {"type": "volume", "source": volume, "volume": {"nocopy": volume in self.contents}, **kept}

    def _examine(self, name: str, mount: dict[str, Any]) -> None:
        source = _source(mount)
        exists = os.path.exists(source)  # noqa: PTH110 - a folder that we may not enter counts as absent
        is_special = exists and not source.is_dir() and not source.is_file()
        if is_special or source.suffix == ".sock" or any(each.is_relative_to(source) for each in _SOCKET_FOLDERS):
            raise self._reaches_this_machine(name, source)
        # Docker would create a folder that is absent, even for a read-only mount.
        if source in self._stand_ins or (exists and (mount.get("read_only") or source.is_file())):
            return
        volume = self._stand_ins[source] = f"shaketable-bind-{len(self._stand_ins) + 1}"
        self.volumes[volume] = {}
        is_data = self._project.system(name) and any(map(Path(mount["target"]).is_relative_to, _DATA_FOLDERS))
        if is_data or not exists:
            self.notes.append(f"'{name}' gets an empty volume in place of {source}.")
            return
        self._require_copyable(name, source)
        self.contents[volume] = source
        self.notes.append(f"'{name}' gets a copy of {source}.")

    def _reaches_this_machine(self, name: str, source: Path) -> InputError:
        cause = f"mounts {source}, through which its copy could act on this machine"
        return self._project.refusal(name, cause, "Remove the mount, or give the service a profile.")

    def _require_copyable(self, name: str, folder: Path) -> None:
        def refuse(why: object) -> None:
            cause = f"may write to {folder}, which the run cannot copy: {why}"
            raise self._project.refusal(name, cause, "Mount it read-only, or use a named volume.")

        count = size = 0
        for parent, _, names in os.walk(folder, onerror=refuse):
            count += len(names) + 1
            size += sum(Path(parent, each).lstat().st_size for each in names)
            if count > _MOST_FILES or size > _MOST_BYTES:
                refuse(f"it has more than {_MOST_BYTES // 2**30} GiB or {_MOST_FILES:,} files")


def _may_hold_a_socket(source: Path) -> bool:
    """Even a read-only mount lets a container connect to a socket, such as that of the user's real database."""
    if not source.is_dir():
        return False
    if any(map(source.is_relative_to, _SOCKET_FOLDERS)):
        return True
    try:
        return any(path.is_socket() for path in source.iterdir())
    except OSError:
        return False


def _source(mount: dict[str, Any]) -> Path:
    return Path(os.path.realpath(unescaped(mount["source"])))
