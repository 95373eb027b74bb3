"""Reads a Compose project. Compose itself resolves its variables, profiles and further files."""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shaketable.core.errors import InputError, input_error
from shaketable.core.history.learned_secrets import learn_secret
from shaketable.core.history.secrets import known_redactor, secret_values
from shaketable.core.text import read_bytes, read_text
from shaketable.importers.compose.docker import DockerCommandError, docker
from shaketable.importers.images import credentials_of, system_of

LARGEST_BYTES = 2**20
_TOP_LEVEL_KEY = re.compile(r"""(^|[{,]\s*)["']?(services|include)["']?\s*:""", re.MULTILINE)
# Compose goes on to quote the line of an environment file, which may hold a secret.
_BAD_ENVIRONMENT_LINE = re.compile(r"(failed to read .*?: line \d+: [a-z -]*).*")


def looks_like_compose(path: Path) -> bool:
    return path.is_file() and _TOP_LEVEL_KEY.search(read_text(path, LARGEST_BYTES)) is not None


def unescaped(text: str) -> str:
    """In Compose's resolved form, each dollar sign is doubled."""
    return text.replace("$$", "$")


@dataclass(frozen=True)
class ComposeProject:
    """A project as `docker compose config` prints it. That holds secrets, so it is never written to a file."""

    file: Path
    config: dict[str, Any]

    @property
    def services(self) -> dict[str, dict[str, Any]]:
        services: dict[str, dict[str, Any]] = self.config.get("services") or {}
        return services

    def replicas(self, name: str) -> int:
        service = self.services[name]
        return int(service.get("scale", service.get("deploy", {}).get("replicas", 1)))

    def system(self, name: str) -> str | None:
        """The ready system that the service runs, if its image is a known one."""
        return system_of(self.services[name].get("image", ""))

    def port_name(self, name: str) -> str:
        """What the placeholder of each of the service's ports starts with, as in `{{port.web_80}}`."""
        return re.sub(r"^(?=\d)|\W", "_", name.lower()) + "_"

    def credentials(self, name: str, system: str) -> dict[str, str]:
        """The keys of a `ping` that logs in to the service."""
        words = [unescaped(word) for word in self.services[name].get("command") or []]
        if len(words) == 3 and words[1] == "-c" and words[0].endswith("sh"):
            words = _shell_words(words[2])
        return credentials_of(system, self._environment(name), words)

    def learn_secrets(self) -> None:
        """Have the project's passwords masked wherever they appear later, such as in a container's log."""
        for name in self.services:
            system = self.system(name)
            password = self.credentials(name, system).get("password", "") if system else ""
            for secret in [password, *secret_values(self._environment(name), ())]:
                learn_secret(secret)

    def refusal(self, name: str, cause: str, remedy: str) -> InputError:
        """The error for a service that a run cannot bring up safely."""
        how = "Do that in a further Compose file, if the project must stay as it is."
        return input_error(f"The service '{name}' {cause}.", f"{remedy} {how}", file=self.file)

    def _environment(self, name: str) -> dict[str, str]:
        """The service's variables. As in the known images, NAME_FILE may give NAME as one of the project's secrets."""
        service = self.services[name]
        variables = {key: unescaped(text) for key, text in service.get("environment", {}).items() if text is not None}
        files = {}
        for secret in service.get("secrets", []):
            target = Path("/run/secrets", secret.get("target", secret["source"]))
            files[str(target)] = self.config["secrets"][secret["source"]].get("file")
        for key, path in list(variables.items()):
            if key.endswith("_FILE") and files.get(path):
                content = read_bytes(Path(unescaped(files[path])), LARGEST_BYTES).decode(errors="replace")
                variables[key.removesuffix("_FILE")] = content.rstrip("\n")
        return variables


def _shell_words(script: str) -> list[str]:
    try:
        return shlex.split(script)
    except ValueError:
        return []


def _require_compose(file: Path) -> None:
    try:
        docker(["compose", "version"])
    except DockerCommandError as error:
        cause = f"Reading it needs `docker compose`, which does not work here: {error}."
        raise input_error(cause, "Install Docker and its Compose plug-in.", file=file) from None


def read_project(files: Sequence[Path], profiles: Sequence[str] = ()) -> ComposeProject:
    """Ask Compose for the project, which needs no engine. Raises InputError."""
    for file in files:
        read_bytes(file, LARGEST_BYTES)
    options = [f"--file={file.absolute()}" for file in files] + [f"--profile={profile}" for profile in profiles]
    try:
        config = json.loads(docker(["compose", *options, "config", "--format=json"]))
        variables = docker(["compose", *options, "config", "--environment"])
    except DockerCommandError as error:
        _require_compose(files[0])
        said = known_redactor()(_BAD_ENVIRONMENT_LINE.sub(r"\1", str(error))).strip()
        remedy = "Correct it until `docker compose config` accepts it."
        raise input_error(f"Compose cannot read it: {said}.", remedy, file=files[0]) from None
    for secret in secret_values(dict(line.partition("=")[::2] for line in variables.splitlines()), ()):
        learn_secret(secret)
    project = ComposeProject(files[0], config)
    if not project.services:
        raise input_error("It has no service to start.", "If they all have profiles, choose one.", file=files[0])
    project.learn_secrets()
    return project
