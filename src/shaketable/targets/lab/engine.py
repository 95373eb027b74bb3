"""The labs with a container engine: Docker and Podman, or a Kubernetes cluster of one node."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from shaketable.config.lab import VARIABLE
from shaketable.core.errors import input_error
from shaketable.targets.lab.images import HELPER, Image, standard_images
from shaketable.targets.lab.lab import missing_for_lab, search_path

EngineKind = Literal["docker", "kubernetes"]

_SCRIPT = Path(__file__).with_name("engines") / "lab.sh"
_PARENT, _FOLDER_PREFIX = Path("/var/tmp"), "shaketable-engine-"
_SHARED = {"containerd": "containerd", "runc": "runc", "busybox": "busybox-static", "iptables": "iptables"}
_SHARED |= {"nft": "nftables", "ip": "iproute2", "nsenter": "util-linux", "bash": "bash"}
_PROGRAMS = {
    "docker": {"dockerd": "docker.io", "docker": "docker.io", **_SHARED},
    "kubernetes": {
        **dict.fromkeys(("kube-apiserver", "kube-controller-manager", "kube-scheduler"), "kubernetes-server"),
        **dict.fromkeys(("kubelet", "kube-proxy"), "kubernetes-node"),
        "kubectl": "kubernetes-client",
        "coredns": "coredns",
        "etcd": "etcd-server",
        "openssl": "openssl",
        **_SHARED,
    },
}
_CNI_FOLDERS = ("/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin")
# These would lead a client to one of the user's real engines.
_FOREIGN_VARIABLES = ("DOCKER_", "CONTAINER_", "CONTAINERS_", "CONTAINERD_", "KUBERNETES_", "BUILDKIT_", "BUILDX_")
_PAUSE = Image("lab/pause:1", ["sleep"], command=["sleep", "infinity"])


@dataclass(frozen=True)
class EngineLab:
    """A lab with a container engine that is running."""

    kind: EngineKind
    folder: Path

    @property
    def pid(self) -> int:
        """The first process of the lab's namespaces."""
        return int((self.folder / "pid").read_text())

    @property
    def prefix(self) -> list[str]:
        """What to put before a command to run it in the lab, with `environment()`."""
        return ["bash", str(_SCRIPT), str(self.folder), "enter"]

    def environment(self) -> dict[str, str]:
        """The caller's environment variables, with those that lead to the lab's engine and to no other."""
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_FOREIGN_VARIABLES) and not name.lower().endswith("_proxy")
        }
        return kept | {
            VARIABLE: str(self.folder),
            "PATH": search_path(),
            "DOCKER_CONFIG": str(self.folder / "docker"),
            "KUBECONFIG": str(self.folder / "kubeconfig"),
            "KUBECACHEDIR": str(self.folder / "kubectl"),
            "SHAKETABLE_HELPER_IMAGE": HELPER,
            # The machine's ledger is about processes and networks that cannot be seen from the lab.
            "XDG_STATE_HOME": str(self.folder / "state"),
        }

    def load(self, image: Image) -> None:
        """Give an image to each of the lab's engines."""
        loaders = [["ctr", "--namespace", "k8s.io", "images", "import"]]
        if self.kind == "docker":
            loaders = [[engine, "load", "--input"] for engine in ("docker", "podman") if shutil.which(engine)]
        with tempfile.NamedTemporaryFile(dir=self.folder, prefix="image-") as archive:
            image.save(Path(archive.name))
            for loader in loaders:
                command = [*self.prefix, *loader, archive.name]
                done = subprocess.run(command, env=self.environment(), capture_output=True, text=True, check=False)
                if done.returncode:
                    raise input_error(f"{loader[0]} refused the image {image.name}: {done.stderr.strip()}")


def why_no_engine(kind: EngineKind) -> str | None:
    """What this machine lacks for that lab, as a sentence, or None."""
    programs = dict(_PROGRAMS[kind])
    if kind == "kubernetes":
        programs[str(_cni_folder() / "ptp")] = "containernetworking-plugins"
    return missing_for_lab(programs)


@contextmanager
def engine_lab(kind: EngineKind, images: Sequence[Image] = ()) -> Iterator[EngineLab]:
    """Build the lab with the standard images and those given, and remove it afterwards."""
    if problem := why_no_engine(kind):
        raise input_error(problem, "Run it as root. docs/container-labs.md says how to install the programs.")
    _remove_dead_labs()
    made = EngineLab(kind, Path(tempfile.mkdtemp(prefix=_FOLDER_PREFIX, dir=_PARENT)))
    _write_files(made)
    # A server must not take settings such as ETCD_NAME from the user's environment.
    environment = {name: made.environment()[name] for name in ("PATH", "DOCKER_CONFIG", "KUBECONFIG")}
    environment["HOME"] = str(made.folder)
    command = ["bash", str(_SCRIPT), str(made.folder), "keep"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, cwd="/", env=environment, start_new_session=True, **pipes) as supervisor:  # type: ignore[call-overload]
        said = []
        for line in supervisor.stdout:
            if line == "up\n":
                break
            said.append(line)
        else:
            raise input_error(
                f"The lab could not be built: {''.join(said).strip()}", "It needs namespaces, cgroups and overlayfs."
            )
        own = [*standard_images(), *([_PAUSE] if kind == "kubernetes" else [])]
        with ThreadPoolExecutor() as threads:
            list(threads.map(made.load, {image.name: image for image in (*own, *images)}.values()))
        try:
            yield made
        finally:
            _heal(made)


def _remove_dead_labs() -> None:
    """Remove the cgroups and the folder of each lab whose supervisor was killed together with its owner."""
    for folder in _PARENT.glob(f"{_FOLDER_PREFIX}*"):
        with suppress(OSError):
            # Anyone may write beside the labs, so only root's own folders are trusted.
            if folder.lstat().st_uid == 0 and (folder / "alive").exists():
                command = ["flock", "--nonblock", "--shared", folder / "alive", "bash", _SCRIPT, folder, "remove"]
                subprocess.run(list(map(str, command)), capture_output=True, check=False)


def _heal(lab: EngineLab) -> None:
    """Clean up after killed runs, whose watchdogs end with the lab. Their work folders are outside it."""
    if any(lab.folder.glob("state/shaketable/ledger/*")):
        command = [*lab.prefix, sys.executable, "-m", "shaketable", "heal"]
        subprocess.run(command, env=lab.environment(), cwd="/", capture_output=True, check=False)


def _cni_folder() -> Path:
    return next((Path(each) for each in _CNI_FOLDERS if Path(each, "ptp").exists()), Path(_CNI_FOLDERS[0]))


def _write_files(lab: EngineLab) -> None:
    plugins = lab.folder / "docker" / "cli-plugins"
    plugins.mkdir(parents=True)
    (lab.folder / "docker" / "config.json").write_text("{}")
    if compose := shutil.which("docker-compose"):
        (plugins / "docker-compose").symlink_to(Path(compose).absolute())
    (lab.folder / "log").mkdir()
    (lab.folder / "kind").write_text(f"{lab.kind}\n")
    (lab.folder / "cni").write_text(str(_cni_folder()))
    (lab.folder / "lab.json").write_text(json.dumps({"networks": {}}))
