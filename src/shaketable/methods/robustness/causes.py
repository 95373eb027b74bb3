"""Decides which findings, of different operations or parameters, have one cause.

A wrong merge hides a defect behind another, while a wrong split only shows one twice. So an equal error is never
enough: what provokes it must be equal too.
"""

from collections.abc import Hashable, Sequence
from urllib.parse import quote

from shaketable.core.description.parameters import ODD_CHARACTERS
from shaketable.core.error_text import ErrorText, is_specific
from shaketable.methods.robustness.events import Explained
from shaketable.reporting.findings import FindingOrigin

# Only for these kinds is a failure's detail the system's own message.
_QUOTING_KINDS = ("internal-error", "valid-refused")
# These characters break a codec or a database, which many operations share. The easiest to handle comes first.
_ENCODING_HAZARDS = ("four-byte", "NUL", "lone surrogate")
# The words that describe a broken connection, which say nothing about why it broke.
_CUT_OFF = frozenset({"connection", "closed", "reset", "refused", "broken", "pipe", "peer", "without", "reply"})


def origin_of(failures: Sequence[Explained]) -> FindingOrigin:
    """The origin of the finding that these failures make up."""
    first = failures[0]
    place = first.operation + (f" ({', '.join(first.factors.inputs)})" if first.factors.inputs else "")
    if first.kind not in _QUOTING_KINDS:
        return FindingOrigin(place=place)
    error = ErrorText.of(first.detail, first.arguments)
    wording = error.wording if is_specific([word for word in error.wording if word not in _CUT_OFF]) else None
    if hazard := _encoding_hazard(failures):
        is_in_url = quote(ODD_CHARACTERS[hazard], errors="surrogatepass") in (first.curl or "")
        cause = (error.codes[:1], wording, hazard, is_in_url, _circumstances(first))
        return FindingOrigin(cause, f"a {hazard} character{' in the URL' if is_in_url else ''}", place)
    if wording is None:
        return FindingOrigin(place=place)
    cause_by_error = (error.codes[:1], wording, frozenset(first.factors.inputs.items()), _circumstances(first))
    return FindingOrigin(
        cause_by_error, "one error message, in races" if _is_race(first) else "one error message", place
    )


def _encoding_hazard(failures: Sequence[Explained]) -> str | None:
    """The easiest character that causes the failures, if they need nothing but such characters."""
    labels = {label for each in failures for label in each.factors.inputs.values()}
    if not labels <= set(_ENCODING_HAZARDS):
        return None
    return next((label for label in _ENCODING_HAZARDS if label in labels), None)


def _is_race(failure: Explained) -> bool:
    return failure.factors.race or failure.factors.rival is not None


def _circumstances(failure: Explained) -> Hashable:
    """The factors that a failure needs, apart from its operation and its values."""
    case = failure.factors
    return failure.depends_on, _is_race(failure), case.state, case.failing, case.fault, case.stress
