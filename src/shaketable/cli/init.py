"""The commands `init`, which writes a campaign to start from, and `schema`."""

import json
import shlex
from argparse import Namespace
from importlib.resources import files
from pathlib import Path
from typing import Any

from shaketable.config.schema import json_schema
from shaketable.config.xml.schema import xml_schema
from shaketable.core.errors import input_error
from shaketable.launch.terminal import show
from shaketable.openapi.sources import SpecOptions, is_spec, refuse_without_spec
from shaketable.targets.systems.base import ReadySystem
from shaketable.targets.systems.target import ready_system


def _schema_text() -> str:
    return json.dumps(json_schema(), indent=2)


def schema(options: Namespace) -> None:
    show(xml_schema() if options.xml else _schema_text())


def _starter_of(system: ReadySystem[Any]) -> str:
    """The campaign for a user's own cluster. Its hosts have names that can never resolve."""
    lines = [
        "# yaml-language-server: $schema=campaign.schema.json",
        f"# A run crashes, freezes and partitions {system.title} on these hosts. Use a cluster that may go down.",
        f"system: {system.name}",
        "hosts:",
        *(
            f"  n{number}: {{ssh: admin@n{number}.invalid, sudo: true}}"
            for number in range(1, system.starter_hosts + 1)
        ),
        "settings:",
        *(f"  {line}" for line in system.starter_settings),
    ]
    return "\n".join(lines) + "\n"


def _starter_from(file: str, options: Namespace) -> tuple[str, str]:
    """The campaign for the system that another tool's file describes, and what the user must do next."""
    # Late: each loads a reader that the other forms of `init` do not need.
    from shaketable.importers.compose.project import looks_like_compose
    from shaketable.importers.compose.starter import compose_starter
    from shaketable.importers.images import USUAL_PORTS
    from shaketable.openapi.starter import starter_for
    from shaketable.targets.systems.ping import has_driver

    if is_spec(file):
        starter = starter_for(file, SpecOptions.of(options), options.folder)
        return starter.text, starter.advice
    if looks_like_compose(Path(file)):
        refuse_without_spec(SpecOptions.of(options)._asdict())
        return compose_starter(Path(file), options.folder, list(filter(has_driver, USUAL_PORTS)))
    cause = "There is no such file."
    if Path(file).exists():
        cause = "It is not an OpenAPI or Swagger spec, nor a Compose file with `services`."
    raise input_error(cause, "Give a Compose file, or the path or the URL of a spec.", file=file)


def init(options: Namespace) -> None:
    folder: Path = options.folder
    if options.source is None:
        refuse_without_spec(SpecOptions.of(options)._asdict())
    if options.source is not None:
        starter, advice = _starter_from(options.source, options)
    elif options.namespace is not None:
        from shaketable.importers.namespace import namespace_starter  # Late: only this form needs it.

        starter, advice = namespace_starter(options.namespace)
    elif options.system is None:
        starter = files("shaketable.targets").joinpath("starter.yaml").read_text(encoding="utf-8")
        advice = "Next: shaketable run"
    else:
        starter = _starter_of(ready_system(options.system))
        advice = "Fill in its hosts and settings. Next: shaketable check"
    contents = {folder / "campaign.yaml": starter, folder / "campaign.schema.json": _schema_text() + "\n"}
    try:
        for path in contents:
            if path.exists() or path.is_symlink():
                raise input_error("It exists already.", "Give `init` another folder.", file=path)
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in contents.items():
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise input_error(
            f"Cannot write there: {error.strerror}.", "Give `init` another folder.", file=folder
        ) from None
    campaign = shlex.quote(str(folder / "campaign.yaml"))
    show(f"Wrote {campaign}, and its schema for editors.\n{advice} {campaign}")
