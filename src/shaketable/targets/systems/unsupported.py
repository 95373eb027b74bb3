"""Leaves out of a ready system's campaign the faults that a particular cluster cannot take, and says so."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from shaketable.config.merging import value_of

_DISK_FAULTS = ("power_loss", "slow_disk", "disk_error")


class _Unsupported(Exception):
    """A fault cannot be injected into this cluster. The message says why, and how to get it."""


def drop_unsupported_faults(
    keys: Mapping[str, Any], services: Any, production: Collection[str]
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The campaign's keys with only the faults that fit, and the notes. `services` include what the user wrote."""
    kept = dict(keys)
    left_out: defaultdict[str, dict[str, None]] = defaultdict(dict)
    if "scenarios" in keys:
        kept["scenarios"] = {}
        for name, scenario in keys["scenarios"].items():
            try:
                faults = [_supported(fault, services, production) for fault in scenario.get("faults", [])]
                kept["scenarios"][name] = {**scenario, "faults": faults}
            except _Unsupported as reason:
                left_out[str(reason)][name] = None
    if "faults" in keys:
        kept["faults"] = []
        for fault in keys["faults"]:
            try:
                kept["faults"].append(_supported(fault, services, production))
            except _Unsupported as reason:
                left_out[str(reason)][fault.get("name", fault["type"])] = None
    notes = [f"Left out {', '.join(names)}: {reason}" for reason, names in left_out.items()]
    if production and kept.get("scenarios"):
        notes.append(f"No fault hits {', '.join(production)}, because of `production: true`.")
    return kept, tuple(notes)


def _supported(fault: Mapping[str, Any], services: Any, production: Collection[str]) -> dict[str, Any]:
    """The fault, kept away from production hosts. Raises _Unsupported."""
    name, pick = fault.get("service", ""), fault.get("pick")
    service = value_of(services, name)
    group = _names(fault.get("host") or fault.get("hosts") or value_of(service, "hosts"))
    allowed = [host for host in group if host not in production]
    if fault["type"] in _DISK_FAULTS and value_of(service, "disk") is None:
        raise _Unsupported(
            f"nothing says which disk of '{name}' may be cut. "
            f"Name one that you can afford to lose, as in `services: {{{name}: {{disk: {{mount: /mnt/data}}}}}}`."
        )
    if allowed != group and (not allowed or pick == "leader"):
        raise _Unsupported("the victim could be a production host. Use a copy of the cluster.")
    if fault["type"] == "partition" and "from" not in fault and len(group) == 1 and "host" not in fault:
        raise _Unsupported("a partition needs a cluster of at least two hosts.")
    if pick == "minority" and len(allowed) < 3:
        raise _Unsupported("a minority needs a cluster of at least three hosts.")
    if pick == "leader" and value_of(service, "leader") is None:
        raise _Unsupported(f"'{name}' has no leader. It needs a cluster of several hosts.")
    if allowed == group:
        return dict(fault)
    # The rules of a partition are on its victims alone, so the other side may include production hosts.
    other_side = {"from": fault.get("from", group)} if fault["type"] == "partition" else {}
    return {**fault, "hosts": allowed, **other_side}


def _names(value: Any) -> list[str]:
    """The hosts that a key names, before it is validated."""
    if value is None:
        return []
    return [str(each) for each in value] if isinstance(value, list) else [str(value)]
