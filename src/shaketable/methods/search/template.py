"""Takes from the user's campaign what all the trials of a search share."""

from collections.abc import Mapping
from typing import Any

from shaketable.config.merging import UnwrittenDocument, folded, value_of
from shaketable.config.target_kinds import CampaignTarget
from shaketable.config.targets import target_in
from shaketable.config.yaml_document import Document, WrittenFloat, WrittenInt, scalar
from shaketable.core.description.campaign import Campaign, Count, FixedTimes, Scenario
from shaketable.core.errors import input_error
from shaketable.core.history.secrets import with_placeholders
from shaketable.methods.search.events import TrialTemplate
from shaketable.methods.search.options import SearchOptions

# The keys that each trial sets, and the sections of other methods, which may name faults that a trial lacks.
_LEFT_OUT = frozenset(
    {"$schema", "cycles", "duration", "faults", "matrix", "recover_within", "scenarios", "seed", "time_scale"}
    | {"forecast", "robustness", "walk"}
)
_SET_BY_A_TRIAL = frozenset({"name", "at", "count", "arrivals"})
_FAULT_FREE_S = (2.0, 15.0)


def template_of(document: Document, campaign: Campaign, overrides: Mapping[str, Any]) -> TrialTemplate:
    """`document` is the campaign as the user wrote it, and `overrides` are the settings from `--set`."""
    options, scenario = SearchOptions.of(campaign), campaign.scenarios[0]
    given = {folded(key): value for key, value in document.data.items()}
    keys = {key: _plain(value, hides_secrets=key == "openapi") for key, value in given.items() if key not in _LEFT_OUT}
    # Without a workload at the top, the trials use that of the first scenario.
    own = (given.get("scenarios") or {}).get(scenario.name)
    folders = {"faults": options.faults_directory or document.directory}
    if "workload" not in keys and value_of(own, "workload"):
        folders["workload"] = document.directory_of(("scenarios", scenario.name, "workload"))
        keys["workload"] = _plain(value_of(own, "workload"))
    if "workload" in keys:
        keys["workload"] = _with_rates(keys["workload"], scenario)
    section = keys.get("search") or {}
    keys["search"] = {key: value for key, value in section.items() if folded(key) in ("logs", "reset")}
    if settings := _settings(given.get("settings") or {}, overrides, lab_settings(document) or {}):
        keys["settings"] = settings
    if not isinstance(document, UnwrittenDocument):
        keys = {"name": campaign.name, **keys, "directory": str(document.directory.absolute())}
    for key, folder in folders.items():
        if folder.absolute() != document.directory_of((key,)).absolute():
            keys.setdefault("directories", {})[key] = str(folder.absolute())
    times_s = [load.schedule.times_s[-1] for load in scenario.loads if isinstance(load.schedule, FixedTimes)]
    least_s, most_s = _FAULT_FREE_S
    return TrialTemplate(
        campaign=keys,
        faults={
            name: {key: _plain(value) for key, value in written.items() if key not in _SET_BY_A_TRIAL}
            for name, written in options.written.items()
        },
        deadlines=[plan.name for plan in options.plans if plan.kind.supervised],
        warm_up_s=options.warm_up_s,
        recover_within_s=options.recover_within_s,
        shortest_s=max(times_s, default=0.0) + 0.1,
        fault_free_s=options.warm_up_s + min(most_s, max(least_s, options.space.max_lasts_s / 2)),
    )


def lab_settings(document: Document) -> Mapping[str, Any] | None:
    """The settings of the lab's servers, if the campaign is of a ready system in its lab."""
    target = target_in(document)
    return target.settings_of_the_lab() if isinstance(target, CampaignTarget) else None


def _settings(declared: Mapping[str, Any], overrides: Mapping[str, Any], of_lab: Mapping[str, Any]) -> dict[str, Any]:
    """The settings in the order in which a campaign reads them, with a placeholder for each secret."""
    settings = {**{name: value for name, value in overrides.items() if name not in declared}, **declared}
    for name, value in overrides.items():
        # `--set` gives text, which takes the type of the number or truth value that it replaces.
        is_typed = isinstance(value, str) and isinstance(declared.get(name), int | float)
        settings[name] = scalar(value) if is_typed else value
    settings |= {name: value for name, value in of_lab.items() if name not in map(folded, settings)}
    return {name: _plain(value, hides_secrets=True) for name, value in settings.items()}


def _with_rates(workload: Mapping[str, Any], scenario: Scenario) -> dict[str, Any]:
    """Turn each `count` into the rate that it stands for, since trials differ in length."""
    counts = {load.operation.name: load.schedule.count for load in scenario.loads if isinstance(load.schedule, Count)}
    changed = dict(workload)
    for name in counts.keys() & workload.keys():
        others = {key: value for key, value in workload[name].items() if folded(key) != "count"}
        if others != workload[name]:
            changed[name] = {**others, "rate": f"{counts[name]}/{scenario.duration_s:.3f}s"}
    return changed


def _plain(value: Any, *, hides_secrets: bool = False) -> Any:
    """The value in the types that YAML and a history can hold. A number such as 0755 keeps its spelling as text."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item, hides_secrets=hides_secrets) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, hides_secrets=hides_secrets) for item in value]
    if isinstance(value, WrittenInt | WrittenFloat):
        number = int(value) if isinstance(value, int) else float(value)
        return number if str(number) == value.text and abs(number) < 2**63 else value.text
    if isinstance(value, str):
        return with_placeholders(value) if hides_secrets else value
    if value is None or isinstance(value, int | float):
        return value
    cause = f"A setting holds a {type(value).__name__}, which a finding's campaign could not hold."
    raise input_error(cause, "Give text, numbers, lists or dictionaries.")
