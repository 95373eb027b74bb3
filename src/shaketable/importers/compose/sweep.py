"""Removes the copy of a Compose project that a run brought up, even after the run was killed.

Leases in users' ledgers call `main`, so this module's name and the keys of its order must not change.
"""

import json
import sys
import time
from contextlib import suppress

from shaketable.core.description.environments import Sweep
from shaketable.importers.compose.docker import PROJECT_LABEL, DockerCommandError, docker

_PATIENCE_S = 60.0
_PAUSE_S = 0.5


def order_for(tag: str, endpoint: str) -> Sweep:
    """The order names the engine, because whoever heals may have another Docker context."""
    by_hand = f"run: docker --host {endpoint} compose --project-name {tag} down --volumes"
    return Sweep(__name__, {"tag": tag, "endpoint": endpoint}, "the run's copy of the Compose project", by_hand)


def _remove_once(tag: str, endpoint: str) -> list[str]:
    """Try to remove all that the run has, and return what there was."""
    host, ours = f"--host={endpoint}", f"--filter=label={PROJECT_LABEL}={tag}"
    steps = [
        (["ps", "--all", "--quiet", ours], ["rm", "--force", "--volumes"]),
        (["network", "ls", "--quiet", ours], ["network", "rm"]),
        (["volume", "ls", "--quiet", ours], ["volume", "rm"]),
        # By name, because a build that changed nothing gives the same image as the user's own.
        (["image", "ls", "--format={{.Repository}}:{{.Tag}}", f"--filter=reference={tag}-*"], ["image", "rm"]),
    ]
    found = []
    for listing, removal in steps:
        names = docker([host, *listing]).split()
        found += names
        if names:
            with suppress(DockerCommandError):  # The next listing shows whether it worked.
                docker([host, *removal, *names])
    return found


def _remove(tag: str, endpoint: str) -> None:
    """It looks again after a pause, because the engine finishes a request whose client was killed."""
    ends = time.monotonic() + _PATIENCE_S
    _remove_once(tag, endpoint)
    while True:
        time.sleep(_PAUSE_S)
        left = _remove_once(tag, endpoint)
        if not left:
            return
        if time.monotonic() > ends:
            raise DockerCommandError(f"Docker did not remove {', '.join(left)}")


def main() -> None:
    """Carry out the order in the first argument. It exits with a message if anything may remain."""
    order = json.loads(sys.argv[1])
    try:
        _remove(order["tag"], order["endpoint"])
    except DockerCommandError as error:
        sys.exit(str(error))
