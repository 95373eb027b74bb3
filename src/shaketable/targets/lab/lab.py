"""Builds a lab of hosts from namespaces, and moves the calling thread into the lab's network."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from shaketable.config.lab import MOST_HOSTS, VARIABLE, address_of, describe
from shaketable.core.errors import input_error

_PROGRAMS = {
    "sshd": "openssh-server",
    "ssh": "openssh-client",
    "ip": "iproute2",
    "nsenter": "util-linux",
    "setpriv": "util-linux",
}
_SSHD = """AuthorizedKeysFile /etc/ssh/lab_keys
PermitRootLogin prohibit-password
PidFile /run/sshd.pid
UsePAM no
PrintMotd no
Subsystem sftp internal-sftp
"""


class Lab:
    """A running lab. Its hosts are n1, n2 and so on, and the file `ssh_config` reaches them by name."""

    def __init__(self, folder: Path, hosts: list[str]) -> None:
        self.folder, self.hosts, self.ssh_config = folder, hosts, folder / "ssh_config"

    def address(self, host: str) -> str:
        return address_of(host)

    def prefix(self, host: str) -> list[str]:
        """What to put before a command to run it on that host, without SSH."""
        return ["sh", str(self.folder / "lab.sh"), "exec", host]

    def run(self, host: str, script: str, *, check: bool = True) -> str:
        """Run sh on a host, and return what it printed."""
        return _run([*self.prefix(host), "sh", "-c", script], check=check)

    def power(self, host: str, *, on: bool) -> None:
        _run(["sh", str(self.folder / "lab.sh"), "on" if on else "off", host])


def why_no_lab() -> str | None:
    """What this machine lacks for a lab, as a sentence, or None."""
    return missing_for_lab(_PROGRAMS)


def search_path() -> str:
    """The PATH, followed by the folders of the administrator's programs."""
    return f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"


def missing_for_lab(programs: dict[str, str]) -> str | None:
    """A sentence that says what is missing, or None. `programs` maps each needed program to its package."""
    if os.geteuid() != 0:
        return "A lab needs root."
    missing = [package for name, package in programs.items() if not shutil.which(name, path=search_path())]
    return f"A lab needs {' and '.join(dict.fromkeys(missing))}." if missing else None


@contextmanager
def lab(count: int) -> Iterator[Lab]:
    """Build a lab of `count` hosts. Until it is removed, this thread and its children are on the lab's network only."""
    if problem := why_no_lab():
        raise input_error(problem, "Run it as root, on a machine that has them.")
    if not 1 <= count <= MOST_HOSTS:
        raise input_error(f"A lab cannot have {count} hosts.", f"Use 1 to {MOST_HOSTS}.")
    folder, names = Path(tempfile.mkdtemp(prefix="shaketable-lab-")), [f"n{number}" for number in range(1, count + 1)]
    made = Lab(folder, names)
    command = ["unshare", "--net", "--mount", "--pid", "--fork", "sh", folder / "lab.sh", "switch"]
    try:
        _write_files(folder, names)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, text=True, cwd="/", start_new_session=True, **pipes) as switch:  # type: ignore[call-overload]
            try:
                first_line = switch.stdout.readline().strip()
                if first_line != "up":
                    raise RuntimeError(first_line)
                with ThreadPoolExecutor() as threads:
                    list(threads.map(lambda name: made.power(name, on=True), names))
            except RuntimeError as error:
                raise input_error(
                    f"The lab could not be built: {error}.", "It needs namespaces, veth and overlayfs."
                ) from None
            with _inside(folder):
                yield made
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _run(command: Sequence[str], *, check: bool = True) -> str:
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=300, check=False
    )
    if check and done.returncode:
        raise RuntimeError(done.stderr.strip() or f"exit {done.returncode}")
    return done.stdout


def _write_files(folder: Path, names: list[str]) -> None:
    for name in ("client", *names):
        _run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", str(folder / f"{name}.key")])
    client = [f"Host {name}\n  HostName {address_of(name)}" for name in names]
    client.append(
        f'Host {" ".join(names)} 10.77.*\n  User root\n  IdentityFile "{folder}/client.key"\n  IdentitiesOnly yes'
    )
    contents = {
        "lab.sh": files(__package__).joinpath("lab.sh").read_text(encoding="utf-8"),
        "lab.json": json.dumps(describe(folder, names)),
        "python": f"{sys.executable}\n",
        "sshd_config": _SSHD,
        "ssh_config": "\n".join([*client, f'  UserKnownHostsFile "{folder}/known_hosts"\n']),
        "known_hosts": "".join(f"{address_of(name)} {(folder / f'{name}.key.pub').read_text()}" for name in names),
        "hosts": "127.0.0.1 localhost\n" + "".join(f"{address_of(name)} {name}\n" for name in names),
    }
    for name, text in contents.items():
        (folder / name).write_text(text)


@contextmanager
def _inside(folder: Path) -> Iterator[None]:
    """Move this thread into the lab's network namespace, and back."""
    switch, before = (folder / "switch.pid").read_text().strip(), os.environ.get(VARIABLE)
    with Path("/proc/thread-self/ns/net").open() as home, Path(f"/proc/{switch}/ns/net").open() as there:
        _join(there.fileno())
        os.environ[VARIABLE] = str(folder)
        try:
            yield
        finally:
            if before is None:
                del os.environ[VARIABLE]
            else:
                os.environ[VARIABLE] = before
            _join(home.fileno())


@contextmanager
def children_beside(pid: int) -> Iterator[None]:
    """Make this thread start its children in the pid namespace of that process."""
    with Path("/proc/thread-self/ns/pid").open() as home, Path(f"/proc/{pid}/ns/pid").open() as there:
        _join(there.fileno())
        try:
            yield
        finally:
            _join(home.fileno())


def _join(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, 0):
        raise OSError(ctypes.get_errno(), "cannot enter the namespace")
