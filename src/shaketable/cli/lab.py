"""The command `lab`, which runs the user's command among disposable hosts or beside a real system."""

import os
import re
import shutil
import signal
import subprocess
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path

from shaketable.core.errors import input_error
from shaketable.core.templates import as_text
from shaketable.launch.terminal import say
from shaketable.targets.lab import lab as building
from shaketable.targets.lab.cloud import cloud_lab
from shaketable.targets.lab.engine import EngineKind, engine_lab
from shaketable.targets.lab.images import Image, locate
from shaketable.targets.systems.lab_cluster import LabCluster, system_lab
from shaketable.targets.systems.settings import as_shell_text


def lab(options: Namespace) -> int:
    words = options.words or [os.environ.get("SHELL", "sh")]
    if options.settings and options.system is None:
        raise input_error("--set is for a ready system.", "Add --system NAME.")
    if options.images and not (options.docker or options.kubernetes):
        raise input_error("--image is for a lab with a container engine.", "Add --docker or --kubernetes.")
    if options.openstack:
        with cloud_lab(pairs=options.pairs, durable=options.durable, tell=say) as cloud:
            ending = "" if options.words else " It ends with this shell. Try: shaketable check openstack"
            say(f"OpenStack is up, and its logs are in {cloud.folder / 'log'}.{ending}")
            return _run([*cloud.prefix, *words], cloud.environment())
    if options.pairs or options.durable:
        raise input_error("--pairs and --durable are for OpenStack.", "Add --openstack.")
    if options.docker or options.kubernetes:
        return _run_beside_engine("docker" if options.docker else "kubernetes", words, options)
    if options.system is not None:
        with system_lab(options.system, dict(options.settings)) as nodes:
            if not options.words:
                _introduce(nodes)
            return _run(words, os.environ)
    with building.lab(options.hosts) as made:
        if not options.words:
            say(f"The hosts end with this shell. Try: ssh -F {made.ssh_config} n1")
        return _run(words, os.environ)


def _run_beside_engine(kind: EngineKind, words: Sequence[str], options: Namespace) -> int:
    images = [_image(text) for text in options.images]
    if not shutil.which(words[0], path=building.search_path()):
        raise input_error(f"Cannot run {words[0]}: there is no such program.", "Check its name.")
    with engine_lab(kind, images) as made:
        if not options.words:
            example = {"docker": "docker run --detach", "kubernetes": "kubectl run web --image"}[kind]
            say(f"{kind.title()} is up, and ends with this shell. Try: {example} lab/busybox:1")
        with building.children_beside(made.pid):
            command = _start([*made.prefix, *words], made.environment())
        return _wait_for(command)


def _image(text: str) -> Image:
    """Read the value of --image. The first program is the image's command."""
    found = re.fullmatch(r"([a-z0-9][a-z0-9._/-]*:\w[\w.-]*)=(.+)", text, re.ASCII)
    if not found:
        raise input_error(f"--image {text} is not NAME:TAG=PROGRAM.", "Write it like redis:7=redis-server,redis-cli.")
    programs = found[2].split(",")
    for program in programs:
        locate(program)
    return Image(found[1], programs, command=[Path(programs[0]).name])


def _introduce(nodes: LabCluster) -> None:
    """Tell the user of a shell how to reach the cluster. A credential is shown as the variable that holds it."""
    system, settings, addresses = nodes.system, as_shell_text(nodes.settings), nodes.cluster.addresses
    say(f"{system.title} is up, and ends with this shell.")
    say(f"Hosts:    {', '.join(f'{host} at {address}' for host, address in addresses.items())}")
    say(f"Settings: {' '.join(f'{name}={as_text(value)}' for name, value in settings if value not in (None, ''))}")
    say(f"Client:   {system.client_command(settings, next(iter(addresses.values())))}")
    say(f"Log in:   ssh -F {nodes.lab.ssh_config} n1    (the logs are in /var/log/shaketable)")
    say(f"Test it:  shaketable run {system.name}, or write `hosts: lab` in a campaign")


def _run(words: Sequence[str], environment: Mapping[str, str]) -> int:
    return _wait_for(_start(words, environment))


def _start(words: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(words, env=environment)
    except OSError as error:
        raise input_error(f"Cannot run {words[0]}: {error.strerror}.", "Check its name.") from None


def _wait_for(command: subprocess.Popen[bytes]) -> int:
    """Pass signals on to a command, and return its exit status as a shell would."""
    # The lab must outlast a command that is healing.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: command.send_signal(number))
    status = command.wait()
    return status if status >= 0 else 128 - status
