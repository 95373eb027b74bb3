"""Ranks findings by the harm that their kind does."""

from collections.abc import Iterable
from typing import Literal

HarmClass = Literal[
    "fault-left",
    "data",
    "anomaly",
    "access",
    "check",
    "crash",
    "requirement",
    "other",
    "error",
    "valid-refused",
    "invalid-accepted",
]

# The worst comes first. Each has its title, and the kinds of finding that do it.
_HARMS: dict[HarmClass, tuple[str, str]] = {
    "fault-left": ("Fault left in place", "not-healed"),
    "data": ("Lost or corrupted data", "lost lost-write lost-update corrupted duplicated duplicate-element unexpected"),
    "anomaly": ("Anomaly", "no-order wrong-answer not-deleted"),
    "access": ("Missing access check", "access"),
    "check": ("Failed check", "check"),
    "crash": (
        "Crash or stuck state",
        "down service-exited not-restarted not-recovered stays-down aborted crashed killed stuck hung no-answer",
    ),
    "requirement": ("Limit exceeded", "requirement regression leak"),
    "other": ("Other", ""),
    "error": ("Internal error", "internal-error failed"),
    "valid-refused": ("Valid call refused", "valid-refused refused"),
    "invalid-accepted": ("Invalid call accepted", "invalid-accepted accepted"),
}
_BY_KIND = {kind: harm for harm, (_, kinds) in _HARMS.items() for kind in kinds.split()}


def harm_of(kinds: Iterable[str], otherwise: HarmClass = "other") -> HarmClass:
    """The worst harm among these kinds of finding. A kind that is not listed here does the harm `otherwise`."""
    return min((_BY_KIND.get(kind, otherwise) for kind in kinds), key=rank)


def rank(harm: HarmClass) -> int:
    """The place of a harm in the ranking. The worst has 0."""
    return list(_HARMS).index(harm)


def title(harm: HarmClass) -> str:
    return _HARMS[harm][0]
