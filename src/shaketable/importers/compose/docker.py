"""Runs the user's `docker` command."""

import subprocess
from collections.abc import Sequence

PROJECT_LABEL = "com.docker.compose.project"
_USUAL_LIMIT_S = 60.0
_SHOWN_LINES = 5


class DockerCommandError(Exception):
    """A `docker` command failed. The message has the end of what it said."""


def docker(arguments: Sequence[str], *, input_text: str = "", limit_s: float = _USUAL_LIMIT_S) -> str:
    """Run the command, and return its output. Raises DockerCommandError."""
    return finished(started(arguments), input_text, limit_s)


def started(arguments: Sequence[str], environment: dict[str, str] | None = None) -> "subprocess.Popen[str]":
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(
            ["docker", *arguments],
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=environment,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise DockerCommandError(f"the program docker cannot be run ({error.strerror})") from None


def finished(process: "subprocess.Popen[str]", input_text: str, limit_s: float) -> str:
    with process:
        try:
            output, errors = process.communicate(input_text, limit_s)
        except subprocess.TimeoutExpired:
            process.kill()
            raise DockerCommandError("docker did not finish in time") from None
    if process.returncode:
        said = " ".join(" ".join(errors.strip().splitlines()[-_SHOWN_LINES:]).split())
        raise DockerCommandError(said.rstrip(".") or f"docker exited with {process.returncode}")
    return output
