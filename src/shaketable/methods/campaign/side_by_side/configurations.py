"""Groups runs into configurations, and names each by what sets it apart."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from shaketable.checkers.consistency.results import LOSSES
from shaketable.checkers.outages.summary import Injection, ScenarioSummary
from shaketable.core.history.secrets import MASK
from shaketable.methods.campaign.side_by_side.summary import ConfigurationSummary
from shaketable.methods.campaign.summary import CampaignSummary
from shaketable.reporting.summary import Verdict

Run = tuple[CampaignSummary, Path]
# Up to so many runs that nothing tells apart get a column each, since the system may have been changed between them.
_MOST_UNPOOLED = 4


@dataclass(frozen=True)
class Configuration:
    """The runs whose trials are pooled."""

    name: str
    runs: list[Run]

    @property
    def summaries(self) -> list[CampaignSummary]:
        return [summary for summary, _ in self.runs]

    def scenarios(self, name: str | None) -> list[ScenarioSummary]:
        return [each for run in self.summaries for each in run.scenarios if each.name == name and each.cycles]

    def injections(self, scenario: str | None, fault: str) -> list[Injection]:
        return [x for each in self.scenarios(scenario) for x in each.faults if x.name == fault and x.took_hold]

    def summarise(self, folder: Path) -> ConfigurationSummary:
        runs, first = self.summaries, self.summaries[0]
        anomalies: Counter[str] = Counter()
        for checked in (each for run in runs for each in run.consistency):
            anomalies.update({kind: count for kind, count in checked.counts.items() if kind not in LOSSES})
        return ConfigurationSummary(
            name=self.name,
            runs=[os.path.relpath(path.resolve(), folder.resolve()) for _, path in self.runs],
            verdict=worst([run.verdict for run in runs]),
            label=first.label,
            settings=first.settings,
            versions=first.versions,
            hosts=list(dict.fromkeys(host for run in runs for host in run.hosts)),
            complete=all(run.complete for run in runs),
            doubt_kinds=sorted({doubt.kind for run in runs for doubt in run.doubts}),
            lost_data=any(map(_lost_data, runs)),
            anomalies=dict(anomalies),
        )


def worst(verdicts: Sequence[Verdict]) -> Verdict:
    if "fail" in verdicts:
        return "fail"
    return "inconclusive" if "inconclusive" in verdicts else "pass"


def workload_of(scenario: ScenarioSummary) -> tuple[tuple[str, str, float], ...]:
    """Each operation with its schedule and its timeout. Its action is left out, because that names hosts and ports."""
    return tuple(sorted((name, each.load, each.timeout_s) for name, each in scenario.operations.items()))


def configurations_of(runs: Sequence[Run], names: Sequence[str] = ()) -> list[Configuration]:
    """Group the runs in the order given: by `names`, if each has one. A run that is given twice counts once."""
    if names:
        named = list(zip(names, runs, strict=True))
        return [Configuration(name, [run for own, run in named if own == name]) for name in dict.fromkeys(names)]
    runs = list({(summary.tag, summary.started_at): (summary, path) for summary, path in runs}.values())
    groups: list[list[Run]] = []
    for run in runs:
        for group in groups:
            if _are_alike(run, group[0]):
                group.append(run)
                break
        else:
            groups.append([run])
    if len(groups) == 1 and len(runs) <= _MOST_UNPOOLED:
        groups = [[run] for run in runs]
    return [Configuration(name, group) for name, group in zip(_names(groups), groups, strict=True)]


def lengths_differ(configurations: Sequence[Configuration], scenario: str | None, fault: str) -> bool:
    """Whether a fault was planned to last for different times."""
    lengths_s = {frozenset(x.lasts_s for x in each.injections(scenario, fault)) for each in configurations}
    return len(lengths_s - {frozenset()}) > 1


def workloads_differ(configurations: Sequence[Configuration], scenario: str | None) -> bool:
    return len({workload_of(ran) for each in configurations for ran in each.scenarios(scenario)}) > 1


def _lost_data(run: CampaignSummary) -> bool:
    return any(each.kind in LOSSES for each in run.findings) or any(store.lost for store in run.stores)


def may_differ_unseen(run: CampaignSummary) -> bool:
    """Whether a setting is masked as a secret, and no label says which configuration the run is of."""
    return not run.label and any(MASK in value for value in run.settings.values())


def _are_alike(one: Run, other: Run) -> bool:
    if may_differ_unseen(one[0]):
        return False
    if any(getattr(one[0], key) != getattr(other[0], key) for key in ("name", "label", "settings", "versions")):
        return False
    pair = [Configuration("", [one]), Configuration("", [other])]
    return not any(
        workloads_differ(pair, scenario.name)
        or any(lengths_differ(pair, scenario.name, fault) for fault in {each.name for each in scenario.faults})
        for scenario in one[0].scenarios
    )


def _names(groups: Sequence[Sequence[Run]]) -> list[str]:
    firsts = [group[0][0] for group in groups]
    names = [", ".join(_differences(run, firsts)) for run in firsts]
    folders = [group[0][1].resolve().name for group in groups]
    names = [
        name if name and names.count(name) == 1 else f"{name} ({folder})" if name else folder
        for name, folder in zip(names, folders, strict=True)
    ]
    return [name if names.count(name) == 1 else f"{name} #{place}" for place, name in enumerate(names, 1)]


def _differences(run: CampaignSummary, runs: Sequence[CampaignSummary]) -> Iterator[str]:
    if any(other.name != run.name for other in runs):
        yield run.name
    label = run.label if run.label and any(other.label != run.label for other in runs) else ""
    if label:
        yield label
    for key, value in run.settings.items():
        if any(other.settings.get(key) != value for other in runs) and f"{key}={value}" not in label:
            yield f"{key}={value}"
    if all(other.label == run.label and other.settings == run.settings for other in runs):
        for key, value in run.versions.items():
            if any(other.versions.get(key) != value for other in runs):
                yield f"{key} {value}"
