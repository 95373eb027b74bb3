"""Decides whether tests from a spec saw enough of the service to pass."""

from shaketable.core.units import plural
from shaketable.openapi.events import ApiRequested
from shaketable.openapi.findings.index import ApiIndex
from shaketable.openapi.findings.summary import UntestedOperation
from shaketable.openapi.findings.wording import without_markup

_NEARLY_ALL = 0.9
_LONGEST_REPLY = 200
_READS = ("GET ", "HEAD ", "OPTIONS ")
# The statuses with which a service turns a request away before it looks at it, and what the user can do.
_TURNED_AWAY = (
    ("HTTP 401 or 403", {401, 403}, "Give credentials that allow these calls, with --header or the key `auth`."),
    ("HTTP 429", {429}, "Raise the service's rate limit for this user."),
    ("a redirect", set(range(300, 400)) - {304}, "Give --url the final address. If it is a login page, log in."),
)


def never_succeeded(index: ApiIndex) -> list[UntestedOperation]:
    """The operations under test that got no 2xx. A replay does not set out to call them all."""
    if index.is_replay:
        return []
    names = [name for name in index.started.operations if not index.operations[name].succeeded]
    return [UntestedOperation(name, _why(index, name)) for name in names]


def add_doubts(index: ApiIndex) -> None:
    """Add a doubt for the first reason why the replies are too little evidence, and one for an early end."""
    diagnostics, total = index.diagnostics, index.statuses.total()
    tested, missed = len(index.started.operations), never_succeeded(index)
    turned_away = {
        (what, remedy): sum(index.statuses[status] for status in statuses) for what, statuses, remedy in _TURNED_AWAY
    }
    if index.is_replay:
        # Whoever replays a finding checks that its requests reached the defect. Many of them should now be refused.
        if index.run_ended and not index.replays:
            diagnostics.add("doubt", "no-cases", "No finding was replayed.")
    elif total and sum(turned_away.values()) >= _NEARLY_ALL * total:
        (what, remedy), count = max(turned_away.items(), key=lambda item: item[1])
        diagnostics.add("doubt", "turned-away", f"{count:,} of {plural(total, 'request')} got {what}. {remedy}")
    elif total and not any(counts.succeeded for counts in index.operations.values()):
        first = next(iter(index.first_refusals.values()))
        message = f"No request succeeded. The first, to `{first.operation}`, got {_reply(first)}"
        diagnostics.add("doubt", "never-succeeded", f"{message} Check --url, and that the service is well.")
    elif index.ended and 2 * len(missed) > tested:
        uncalled = sum(not index.operations[each.operation].requests for each in missed)
        remedy = "The report says why. Give what they need under `values` in a campaign, or use --exclude."
        if index.ended.because != "done" and 2 * uncalled > len(missed):
            remedy = "The run ended before it called most of them. Allow a longer run, or choose fewer with --include."
        message = f"{len(missed):,} of {plural(tested, 'operation')} never got a 2xx. {remedy}"
        diagnostics.add("doubt", "few-reached", message)
    elif index.ended and not index.cases:
        diagnostics.add("doubt", "no-cases", "No case was judged. Allow a longer run, or include more operations.")
    routes = index.started.operations.values()
    if routes and index.started.left_out and all(route.startswith(_READS) for route in routes):
        message = "The run tested only calls that read. `shaketable check` says why it left out the others."
        diagnostics.add("note", "only-reads", message)
    if index.races.cases and not index.races.overlapped:
        message = "The requests of no race overlapped, so the races show nothing about concurrency."
        diagnostics.add("note", "no-overlap", message)
    diagnostics.account_for_ending(ended=index.run_ended, complete=bool(index.ended), what="its tests were done")


def _why(index: ApiIndex, operation: str) -> str:
    if operation in index.unreached:
        return without_markup(index.unreached[operation])
    if operation in index.first_refusals:
        return f"Its first request got {_reply(index.first_refusals[operation])}"
    if index.ended and index.ended.because == "done":
        return "No test called it."
    return "The run ended before it was called."


def _reply(request: ApiRequested) -> str:
    status = f"HTTP {request.status}" if request.status else "no reply"
    detail = without_markup(request.detail or "").removeprefix(status).strip(": \n")[:_LONGEST_REPLY].rstrip(".")
    return f"{status}: {detail}." if detail else f"{status}."
