"""Containers and pods to inject faults into, and what is wrong with them. This uses nothing of Shaketable."""

import http.client
import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

IMAGE = "lab/busybox:1"
# The files of a control group through which a fault could hold a container back.
_GROUP_FILES = ("cpu/*/cpu.cfs_quota_us", "freezer/*/freezer.state", "blkio/*/blkio.throttle.*_device")


def sh(script: str, stdin: str = "", *, check: bool = True) -> str:
    done = subprocess.run(["sh", "-ec", script], input=stdin, capture_output=True, text=True, timeout=150)
    if check and done.returncode:
        raise RuntimeError(f"{script}: {done.stderr}")
    return done.stdout


def processes_with(text: str, *files: str) -> list[int]:
    """The living processes that have the text in one of these files of theirs in /proc."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if any(text.encode() in (folder / name).read_bytes() for name in files) and state_of(folder.name) != "Z":
                found.append(int(folder.name))
    return sorted(found)


def state_of(pid: int | str) -> str:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def command_of(pid: int) -> str:
    with suppress(OSError):
        return " ".join(Path(f"/proc/{pid}/cmdline").read_text(errors="replace").replace("\0", " ").split())[:120]
    return ""


class Victim:
    """A web server in a container, with a peer to be partitioned from."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._sound_settings: dict[str, str] = {}

    def create(self) -> None:
        raise NotImplementedError

    def remove(self) -> None:
        raise NotImplementedError

    def restart(self) -> None:
        raise NotImplementedError

    def replace(self) -> None:
        raise NotImplementedError

    def locate(self) -> tuple[str, str] | None:
        """The id and the address of the victim's container, if it runs."""
        raise NotImplementedError

    def services(self) -> dict[str, dict[str, str]]:
        """The `services` of a campaign: `web` is the victim."""
        raise NotImplementedError

    def hosts(self) -> tuple[str, str]:
        """What a campaign calls the victim and the peer."""
        raise NotImplementedError

    def helpers(self, tag: str) -> list[str]:
        raise NotImplementedError

    def remember_sound_state(self) -> None:
        place = self.locate()
        assert place
        self._sound_settings = _settings(processes_with(place[0], "cgroup")[0])

    def harm(self, place: tuple[str, str] | None) -> list[str]:
        """Each trace of a fault on the container."""
        pids = processes_with(place[0], "cgroup") if place else []
        if not place or not pids:
            return ["it is not running"]
        try:
            found = [f"{command_of(pid)} is frozen" for pid in pids if state_of(pid) == "T"]
            found += [f"it holds {command_of(pid)}" for pid in pids if not command_of(pid).startswith("httpd")]
            found += [f"{command_of(pid)} is traced" for pid in pids if _is_traced(pid)]
            now = _settings(pids[0])
        except (OSError, RuntimeError):
            return ["its processes are changing"]
        found += [f"{name} is {value!r}" for name, value in now.items() if value != self._sound_settings.get(name)]
        return found if _answers(place[1]) else [*found, "it does not answer"]


def _is_traced(pid: int) -> bool:
    return "TracerPid:\t0\n" not in Path(f"/proc/{pid}/status").read_text()


def _settings(pid: int) -> dict[str, str]:
    """The rules, queues and limits of a process's container."""
    settings = {
        "the ruleset": sh(f"nsenter -t {pid} -n nft list ruleset"),
        "the traffic control": sh(f"nsenter -t {pid} -n tc qdisc show"),
        "the list of limits": Path(f"/proc/{pid}/limits").read_text(),
    }
    groups = [line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines()]
    for pattern in _GROUP_FILES:
        controller, _, names = pattern.split("/")
        for path in (path for _, controllers, path in groups if controller in controllers.split(",")):
            settings |= {each.name: each.read_text() for each in Path(f"/sys/fs/cgroup/{controller}{path}").glob(names)}
    return settings


def _answers(address: str) -> bool:
    connection = http.client.HTTPConnection(address, timeout=0.5)
    try:
        connection.request("GET", "/")
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


class ContainerVictim(Victim):
    """A container of Docker. With `by_helper`, faults reach it through a helper, and not from the engine's host."""

    def __init__(self, name: str, *, by_helper: bool) -> None:
        super().__init__(name)
        self._keys = {"helper_image": "lab/helper:1"} if by_helper else {}

    def create(self) -> None:
        sh(f"docker run -d --name {self.name} {IMAGE}; docker run -d --name {self.name}-peer {IMAGE}")

    def remove(self) -> None:
        sh(f"docker rm -f {self.name} {self.name}-peer", check=False)

    def restart(self) -> None:
        sh(f"docker restart -t 0 {self.name}", check=False)

    def replace(self) -> None:
        sh(f"until docker rm -f {self.name}; do sleep 0.2; done; docker run -d --name {self.name} {IMAGE}")

    def locate(self) -> tuple[str, str] | None:
        fields = "{{.Id}} {{.NetworkSettings.IPAddress}}"
        words = sh(f"docker container inspect --format '{fields}' {self.name}", check=False).split()
        return (words[0], words[1]) if len(words) == 2 else None

    def services(self) -> dict[str, dict[str, str]]:
        return {"web": {"container": self.name, **self._keys}, "peer": {"container": f"{self.name}-peer", **self._keys}}

    def hosts(self) -> tuple[str, str]:
        return "web", "peer"

    def helpers(self, tag: str) -> list[str]:
        return [line for line in sh("docker ps -a --format '{{.Names}} {{.Labels}}'").splitlines() if tag in line]


class PodVictim(Victim):
    """The pod of a StatefulSet, in a namespace of its own."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._kubectl = f"kubectl --namespace {name}"

    def create(self) -> None:
        sh(f"kubectl create namespace {self.name}", check=False)
        for app in ("web", "peer"):
            pod = {"terminationGracePeriodSeconds": 1, "containers": [{"name": app, "image": IMAGE}]}
            template = {"metadata": {"labels": {"app": app}}, "spec": pod}
            spec = {"serviceName": app, "selector": {"matchLabels": {"app": app}}, "template": template}
            manifest = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": app}, "spec": spec}
            sh(f"{self._kubectl} apply -f -", json.dumps(manifest))
        sh(f"{self._kubectl} rollout status statefulset --timeout 120s")

    def remove(self) -> None:
        sh(f"{self._kubectl} delete statefulsets,pods --all --now", check=False)

    def restart(self) -> None:
        place = self.locate()
        for pid in processes_with(place[0], "cgroup") if place else []:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def replace(self) -> None:
        sh(f"{self._kubectl} delete pod web-0 --now --wait=false --ignore-not-found")

    def locate(self) -> tuple[str, str] | None:
        pod = json.loads(sh(f"{self._kubectl} get pod web-0 -o json", check=False) or "{}")
        for container in pod.get("status", {}).get("containerStatuses", []):
            if container["ready"] and "deletionTimestamp" not in pod["metadata"]:
                return container["containerID"].rpartition("/")[2], pod["status"]["podIP"]
        return None

    def has_restarted(self) -> bool:
        """If so, the kubelet would wait longer and longer before each further restart."""
        path = "{.status.containerStatuses[0].restartCount}"
        return sh(f"{self._kubectl} get pod web-0 -o jsonpath='{path}'", check=False) != "0"

    def services(self) -> dict[str, dict[str, str]]:
        keys = {"namespace": self.name, "helper_image": "lab/helper:1"}
        return {app: {"pods": f"statefulset/{app}", **keys} for app in ("web", "peer")}

    def hosts(self) -> tuple[str, str]:
        return "web-0", "peer-0"

    def helpers(self, tag: str) -> list[str]:
        return sorted(set(sh(f"{self._kubectl} get pods -o name").split()) - {"pod/web-0", "pod/peer-0"})
