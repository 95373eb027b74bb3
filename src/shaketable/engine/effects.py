"""Records the evidence that a fault had an effect, and doubts the faults that show none."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from shaketable.core.description.campaign import FaultPlan
from shaketable.core.description.hosts import LOCAL
from shaketable.core.history.events import PacketsCounted
from shaketable.engine.leases.lease import Lease
from shaketable.engine.recorder import Recorder


@dataclass
class _Traffic:
    """The packets that all injections of one fault met. A victim's count includes those to it that others dropped."""

    plan: FaultPlan
    first_ended: float
    by_victim: Counter[str] = field(default_factory=Counter)


class Effects:
    """Collects what leases say about the effect of each injection.

    A short injection may fall between two packets, so traffic is judged over all injections, at the end of the run.
    """

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._traffic: dict[int, _Traffic] = {}
        self._noted_logs: set[str] = set()

    def record(
        self, plan: FaultPlan, number: int, hosts: Sequence[str], leases: Sequence[Lease], *, is_whole: bool
    ) -> None:
        """Call this after the undo. `is_whole` is false for an injection that was cut short, which may meet nothing."""
        recorder = self._recorder
        for lease in leases:
            place = f" on '{lease.host}'" if lease.host else ""
            for reason in dict.fromkeys(lease.state.get("doubt", "").splitlines()):
                recorder.add_diagnostic(
                    "doubt", "fault-partial", f"The fault '{plan.name}'{place} was incomplete: {reason}."
                )
            for reason in lease.state.get("missed", "").splitlines()[:1]:
                message = f"The fault '{plan.name}'{place} may have missed the service's data. {reason}"
                recorder.add_diagnostic("doubt", "wrong-disk", message)
            for path in lease.state.get("logs-elsewhere", "").splitlines():
                self._note_log_elsewhere(f"{path}{place}", plan)
        if any("environment-lost" in lease.state for lease in leases) and not plan.kind.supervised:
            cause = f"The environment of '{plan.service}' could not be read, so it was restarted with the run's."
            recorder.add_diagnostic(
                "note", "environment", f"{cause} Make `start` set every variable that the service needs."
            )
        if not plan.kind.counts_traffic:
            return
        met: Counter[str] = Counter()
        for lease in leases:
            host, counters = lease.host or LOCAL, _counters(lease)
            if "met" in counters:
                recorder.record(PacketsCounted(recorder.now(), number, host, counters["met"]))
            met[host] += counters["met"]
            met.update({victim: counters[f"to_{index}"] for index, victim in enumerate(hosts)})
        # A namespace or a table that went early took its counters with it. That has a doubt of its own.
        are_counters_lost = any("doubt" in lease.state and "counted" not in lease.state for lease in leases)
        if is_whole and not are_counters_lost:
            self._traffic.setdefault(id(plan.kind), _Traffic(plan, recorder.now())).by_victim.update(met)

    def _note_log_elsewhere(self, file: str, plan: FaultPlan) -> None:
        if file in self._noted_logs:
            return
        self._noted_logs.add(file)
        cause = f"'{plan.service}' writes to {file}, which is not on its disk, and which was taken for a log."
        remedy = "If it is data, disk faults miss it, so move it to the disk. If not, add it to the disk's `ignore`."
        self._recorder.add_diagnostic("note", "log-elsewhere", f"{cause} {remedy}")

    def doubt_those_without_traffic(self) -> None:
        """Record a diagnostic for each fault that met no traffic on one of its victims."""
        for traffic in self._traffic.values():
            quiet = [host for host, packets in traffic.by_victim.items() if not packets]
            if not quiet:
                continue
            meaning = traffic.plan.kind.explain_no_traffic(quiet, others_met_some=len(quiet) < len(traffic.by_victim))
            fault = f"The fault '{traffic.plan.name}', first undone {traffic.first_ended:.0f} s into the run,"
            self._recorder.add_diagnostic(
                "doubt" if meaning.is_doubt else "note", "fault-unmatched", f"{fault} {meaning.text}"
            )


def _counters(lease: Lease) -> Counter[str]:
    """What the undo counted: `met` is all packets that the fault met, and `to_N` those to the Nth victim."""
    counters: Counter[str] = Counter()
    for line in lease.state.get("counted", "").splitlines():
        name, _, count = line.partition(" ")
        counters[name] += int(count) if count.isdigit() else 0
    return counters
