"""Reads a campaign's scenarios: the load, faults, length and requirements of each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random

from shaketable.config import schema
from shaketable.config.calls import CallReader
from shaketable.config.faults import FaultReader
from shaketable.config.request_logs.log import RequestLog
from shaketable.config.yaml_document import Where
from shaketable.core.description.arguments import NoValue, draw_arguments
from shaketable.core.description.campaign import (
    Campaign,
    Count,
    FaultPlan,
    FixedTimes,
    Load,
    Rate,
    Requirement,
    Scenario,
    usual_in_flight,
)
from shaketable.core.description.operations import Operation
from shaketable.core.description.services import Service
from shaketable.core.description.system import Description
from shaketable.core.errors import input_error, nearest
from shaketable.core.units import FASTEST_PER_S, show_duration


class ScenarioReader:
    """Reads the scenarios. A key that a scenario does not give comes from the top of the campaign."""

    def __init__(
        self,
        reader: CallReader,
        top: schema.CampaignSection,
        system: Description,
        services: Mapping[str, Service],
        faults: FaultReader,
        default_duration_s: float | None,
    ) -> None:
        self._default_duration_s = default_duration_s
        self._reader, self._top, self._system, self._services = reader, top, system, services
        self._error = reader.document.error
        self._faults = faults
        self._common_faults = self._fault_plans(top.faults, ("faults",))
        # Every fault of the campaign, and where it is written.
        self.faults: list[tuple[FaultPlan, Where]] = [
            (plan, ("faults", at)) for at, plan in enumerate(self._common_faults)
        ]
        self._logs: dict[Where, RequestLog] = {}
        self.warnings: dict[str, None] = {}  # An ordered set.

    def scenarios(self, *, may_lack_workload: bool) -> tuple[Scenario, ...]:
        for name in self._top.workload or {}:
            self._operation(name, ("workload", name))  # A mistake counts even where every scenario overrides it.
        if not self._top.scenarios and not self._top.workload and not may_lack_workload:
            return ()
        sections = self._top.scenarios or {"default": schema.ScenarioSection()}
        return tuple(self._scenario(name, section, may_lack_workload) for name, section in sections.items())

    def _scenario(self, name: str, own: schema.ScenarioSection, may_lack_workload: bool) -> Scenario:
        def where(key: str) -> Where:
            return ("scenarios", name, key) if key in own.model_fields_set else (key,)

        def source(key: str) -> schema.ScenarioSection:
            return own if key in own.model_fields_set else self._top

        workload = source("workload").workload or {}
        if not workload and not may_lack_workload:
            raise self._error(("scenarios", name), f"The scenario '{name}' has no workload.", "Add `workload:`.")
        scale = source("time_scale").time_scale
        workload = {key: _scaled_load(section, scale) for key, section in workload.items()}
        loads = [self._load(key, section, (*where("workload"), key), own) for key, section in workload.items()]
        duration_s = scale * (source("duration").duration or 0) or self._natural_duration_s(loads, where("workload"))
        faults = self._fault_plans(own.faults, where("faults")) if source("faults") is own else self._common_faults
        faults = [_scaled_fault(each, scale) for each in faults]
        recover_within_s = source("recover_within").recover_within
        for load in loads:
            self._fit_load(load, duration_s, (*where("workload"), load.operation.name))
        for index, fault in enumerate(faults):
            self.faults.append((fault, (*where("faults"), index)))
            if fault.is_scheduled:
                self._fit_fault(fault, duration_s, (*where("faults"), index), is_extended=bool(recover_within_s))
        faults = [fault for fault in faults if fault.is_scheduled]
        cycles, is_timed = source("cycles").cycles, bool(source("duration").duration)
        return Scenario(
            name, tuple(loads), tuple(faults), duration_s, cycles, is_timed, recover_within_s=recover_within_s
        )

    def _fault_plans(self, sections: Sequence[schema.CampaignFaultSection], where: Where) -> list[FaultPlan]:
        plans = self._faults.plans(sections, where)
        for index, section in enumerate(sections):
            if section.require is None:
                continue
            if not plans[index].is_scheduled:
                cause = "A fault's `require` is judged only in a fault campaign, and this fault has no time."
                raise self._error((*where, index, "require"), cause, "Give it `at` or `count`, or remove `require`.")
            plans[index] = replace(plans[index], require=_merge(section.require))
        return plans

    def _operation(self, name: str, where: Where) -> Operation:
        operations = self._system.operations
        if name not in operations:
            remedy = nearest(name, operations) if operations else "Describe it under `operations:`."
            raise self._error(where, f"Unknown operation '{name}'.", remedy)
        return operations[name]

    def _load(self, name: str, section: schema.LoadSection, where: Where, own: schema.ScenarioSection) -> Load:
        operation = self._operation(name, where)
        try:
            draw_arguments(operation, self._system.state, Random(0), leaves_supplied=True)
        except NoValue as error:
            raise self._error(where, f"'{name}' cannot be a load: {error}.", "Give it a parameter type.") from None
        if section.timeout:
            operation = replace(operation, call_spec=replace(operation.call_spec, timeout_s=section.timeout))
        if section.within:
            if operation.until is None:
                raise self._error((*where, "within"), f"'{name}' is done when it is answered.", "Use `timeout`.")
            operation = replace(operation, until=replace(operation.until, within_s=section.within))
        require, most = self.requirement(name, own.require, section.require), usual_in_flight(operation)
        return Load(operation, self._schedule(operation, section, where), section.max_in_flight or most, require)

    def requirement(self, name: str, *closer: schema.RequireSection) -> Requirement:
        """An operation's limits: the campaign's, then the operation's own, then each of `closer`. The last one wins."""
        described = self._top.operations.get(name)
        return _merge(self._top.require, described.require if described else None, *closer)

    def _schedule(
        self, operation: Operation, section: schema.LoadSection, where: Where
    ) -> FixedTimes | Count | Rate | RequestLog:
        if section.rate:
            return Rate(section.rate, section.arrivals)
        if section.count:
            return Count(section.count, section.arrivals)
        if section.replay is None:
            if not section.at:
                raise self._error((*where, "at"), "'at' has no times.", "Give one, as in [2s].")
            return FixedTimes(tuple(sorted(section.at)))
        if where not in self._logs:
            path = self._reader.path(section.replay, (*where, "replay"))
            if not path.is_file():
                raise self._error(
                    (*where, "replay"), f"There is no file {path}.", "Paths are relative to the campaign."
                )
            methods = [method.upper() for method in section.methods]
            is_http = operation.call_spec.action.takes_logged_requests
            self._logs[where] = RequestLog(path, section.speed, section.follow, methods, operation.parameters, is_http)
            self._logs[where].survey()
            self.warnings |= dict.fromkeys(self._logs[where].warnings())
        return self._logs[where]

    def _natural_duration_s(self, loads: list[Load], where: Where) -> float:
        """The duration of a scenario that gives none. Timelines and finished logs have a length of their own."""
        ends_s = []
        for load in loads:
            if isinstance(load.schedule, FixedTimes):
                ends_s.append(load.schedule.times_s[-1])
            elif isinstance(load.schedule, RequestLog) and not load.schedule.live:
                ends_s.append(load.schedule.length_s)
            elif self._default_duration_s:
                return self._default_duration_s
            else:
                raise self._error(where, "This workload has no end.", "Add `duration:`, as in `duration: 30s`.")
        if not ends_s:
            raise self._error(where, "This scenario has no end.", "Add `duration:`, as in `duration: 30s`.")
        return max(ends_s) + 0.1

    def _fit_load(self, load: Load, duration_s: float, where: Where) -> None:
        """Raise InputError, or add a warning, if the load does not fit in the duration."""
        schedule = load.schedule
        if isinstance(schedule, FixedTimes):
            self._fit_timeline(schedule, duration_s, where)
        elif isinstance(schedule, Count) and schedule.count / duration_s > FASTEST_PER_S:
            raise self._error((*where, "count"), "That is more than 100000 calls a second.", "Lower the count.")
        elif isinstance(schedule, RequestLog) and schedule.length_s > duration_s:
            warning = f"Only the first {show_duration(duration_s)} of {schedule.path.name} fit in the duration."
            self.warnings[warning] = None

    def _fit_timeline(self, timeline: FixedTimes, duration_s: float, where: Where) -> None:
        if timeline.times_s[-1] >= duration_s:
            cause = f"{show_duration(timeline.times_s[-1])} is not within the duration of {show_duration(duration_s)}."
            raise self._error((*where, "at"), cause, "Use an earlier time, or raise `duration`.")

    def _fit_fault(self, fault: FaultPlan, duration_s: float, where: Where, *, is_extended: bool) -> None:
        """Raise InputError, or add a warning, if the fault does not fit in the duration."""
        if isinstance(fault.schedule, FixedTimes):
            self._fit_timeline(fault.schedule, duration_s, where)
            is_cut = fault.schedule.times_s[-1] + fault.lasts_s >= duration_s and not is_extended
            if is_cut and not fault.kind.supervised:
                warning = f"'{fault.name}' lasts to the end of the cycle, so no recovery from it will be seen."
                self.warnings[warning] = None
        elif fault.schedule.count * fault.lasts_s >= duration_s:
            cause = f"{fault.schedule.count} faults of {show_duration(fault.lasts_s)} do not fit in the duration."
            raise self._error((*where, "count"), cause, "Use fewer or shorter ones, or raise `duration`.")
        service = self._services.get(fault.service or "")
        if fault.kind.supervised and service and not service.control.is_discoverable:
            warning = f"'{fault.name}' ends all of '{service.name}', any supervisor too. Name the victim by `pidfile`."
            self.warnings[warning] = None


def with_only(campaign: Campaign, names: Sequence[str]) -> Campaign:
    """The campaign with only the named scenarios, in its own order. With no names, it keeps them all."""
    known = [each.name for each in campaign.scenarios]
    for name in names:
        if name not in known:
            raise input_error(f"There is no scenario '{name}'.", " ".join([nearest(name, known), *campaign.notes]))
    return replace(campaign, scenarios=tuple(each for each in campaign.scenarios if not names or each.name in names))


def _scaled_load(section: schema.LoadSection, scale: float) -> schema.LoadSection:
    lengths = {key: value * scale for key in ("timeout", "within") if (value := getattr(section, key))}
    return section.model_copy(update={**lengths, "at": section.at and [each * scale for each in section.at]})


def _scaled_fault(fault: FaultPlan, scale: float) -> FaultPlan:
    schedule = fault.schedule
    if isinstance(schedule, FixedTimes):
        schedule = FixedTimes(tuple(each * scale for each in schedule.times_s))
    return replace(fault, schedule=schedule, lasts_s=fault.lasts_s * scale)


def _merge(*sections: schema.RequireSection | None) -> Requirement:
    """One requirement from several sections. For each key, the last section that gives it wins."""
    given = {key: value for section in sections if section for key, value in section if value is not None}
    return Requirement(*(given.get(key) for key in ("availability", "requests", "downtime", "recovery", "p99")))
