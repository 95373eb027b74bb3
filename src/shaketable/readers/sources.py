"""Reads whatever describes a system: a campaign, Python, a System itself, or another tool's files."""

from dataclasses import replace
from pathlib import Path

from msgspec import structs

from shaketable.history.events import Source
from shaketable.readers.campaign import read_campaign, read_practice
from shaketable.readers.foreign import read_foreign
from shaketable.readers.python_file import systems_in
from shaketable.readers.ready import BUILT_IN, CLOUDS, read_cloud
from shaketable.system.campaign import Campaign
from shaketable.system.errors import input_error, nearest
from shaketable.system.system import System, describe


def built_in_name(source: Source) -> str | None:
    """A file of that name comes first."""
    name = source.files[0] if len(source.files) == 1 else None
    return name if name and name in BUILT_IN and not Path(name).is_file() else None


def read_source(source: Source, system: System | None = None, generator: str | None = None) -> Campaign:
    files = [Path(file) for file in source.files]
    if system is not None:
        campaign = Campaign(system.name, describe(system), settings=source.settings)
    elif (built_in := built_in_name(source)) in CLOUDS:
        campaign = replace(read_cloud(str(built_in), source.settings), settings=source.settings)
    elif built_in:
        for name in source.settings.keys() - {"defects"}:
            raise input_error(f"The practice cloud has no setting '{name}'.", nearest(name, ["defects"]))
        campaign = read_practice(source.settings.get("defects", "on"))
    else:
        bind = Path(source.bind) if source.bind else None
        foreign = read_foreign(files, scenario=source.scenario, bind=bind, generator=generator)
        campaign = replace(foreign, settings=source.settings) if foreign else read_campaign(files[0], source.settings)
    if source.timeout_s:
        campaign.system.operations = {
            name: replace(each, probe=replace(each.probe, timeout_s=source.timeout_s))
            for name, each in campaign.system.operations.items()
        }
        operations = campaign.system.operations
        scenarios = [
            replace(each, loads=tuple(replace(x, operation=operations[x.operation.name]) for x in each.loads))
            for each in campaign.scenarios
        ]
        campaign = replace(campaign, scenarios=tuple(scenarios))
    return campaign


def for_later(source: Source, system: System | None) -> Source:
    """The same source, to be found again from anywhere. A System can be found only at the top of its file."""
    files = [Path(file).absolute() for file in source.files]
    if system is not None:
        described = describe(system)
        found = systems_in(described.names) == [system] and described.file
        files = [found] if found else []
    elif built_in_name(source):
        return source
    is_below = files and files[0].is_relative_to(Path.cwd())
    return structs.replace(
        source,
        files=list(map(str, files)),
        relative=str(files[0].relative_to(Path.cwd())) if is_below else None,
        bind=source.bind and str(Path(source.bind).absolute()),
    )
