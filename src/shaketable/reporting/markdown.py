"""Renders summary.md, for a pull request or a CI job's summary. It is GitHub-flavoured Markdown of bounded size."""

import re
from collections.abc import Iterable, Iterator, Sequence

from shaketable.core.printable import cut, one_line
from shaketable.core.units import plural
from shaketable.reporting.findings import RankedCause, ranked_causes
from shaketable.reporting.setup import setup_of
from shaketable.reporting.summary import Diagnostic, Summary
from shaketable.reporting.words import first_of_each_kind

SUMMARY_MD = "summary.md"
# A comment on GitHub holds 65,536 characters.
_MOST_BYTES = 60_000
_MOST_CAUSES, _MOST_PLACES, _MOST_DOUBTS, _MOST_NOTES, _MOST_FACTS = 20, 8, 10, 5, 30
_LONGEST_MESSAGE, _LONGEST_NAME = 700, 200

# A backslash does not keep a forge from linking a mention, an address or an issue's number, but a code span does.
_AS_CODE = re.compile(
    r"""(?: `[^`|\\]{1,300}`
    | (?:\w{0,20}://|www\.)[^\s`|\\<>()]*
    | [\w.+-]{0,64}@[\w./-]+
    | [\w./-]{0,64}\#\d+ | GH-\d+ | (?<!\w):[a-z_]{2,40}: )+""",
    re.VERBOSE | re.IGNORECASE,
)
_SPECIAL = re.compile(r"[\\`*_\[\]<>|~&$#]")
_LIST_MARKER = re.compile(r"^(\d*)([-+.)])(?=[\s-]|$)")


def escape(text: str) -> str:
    """The text on one line, where it cannot become markup, a link or a mention. Its `code spans` are kept."""
    text = one_line(text)
    parts, end = [], 0
    for found in _AS_CODE.finditer(text):
        parts += [_SPECIAL.sub(r"\\\g<0>", text[end : found.start()]), f"`{found[0].replace('`', '')}`"]
        end = found.end()
    return _LIST_MARKER.sub(r"\1\\\2", "".join([*parts, _SPECIAL.sub(r"\\\g<0>", text[end:])]))


def table(rows: Sequence[Sequence[str]]) -> str:
    """A table of plain texts, whose first row is its head."""
    head, *body = ([escape(cut(cell, _LONGEST_MESSAGE)) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [head, ["---"] * len(head), *body])


def document(blocks: Iterable[str]) -> str:
    """Join blocks of Markdown, and leave out the lines for which a comment has no room."""
    text = "\n\n".join(filter(None, blocks)) + "\n"
    if len(text.encode()) <= _MOST_BYTES:
        return text
    whole_lines = text.encode()[:_MOST_BYTES].rpartition(b"\n")[0].decode()
    return f"{whole_lines}\n\nThe rest is in report.html.\n"


def render_summary(summary: Summary, headline: str, sections: Iterable[str] = ()) -> str:
    """The verdict, the set-up, a method's own sections in Markdown, and then the findings, doubts and notes."""
    title = f"## {summary.verdict.upper()}: {escape(cut(summary.name, _LONGEST_NAME))}"
    started = summary.started_at.replace("T", " ").replace("+00:00", " UTC")
    footer = f"Shaketable {summary.version}, `{summary.method}`, {started}, seed {summary.seed}, run {summary.tag}"
    causes = ranked_causes(summary)
    results = [*sections, _list("Findings", list(map(_cause, causes[:_MOST_CAUSES])), len(causes))]
    if any(finding.kind == "not-healed" for finding in summary.findings):
        results.insert(0, results.pop())  # Someone must act on it now.
    return document(
        [
            title,
            escape(cut(headline, _LONGEST_MESSAGE)),
            "\n".join(_setup_lines(summary)),
            *results,
            _messages("Doubts", first_of_each_kind(summary.doubts), _MOST_DOUBTS),
            _messages("Notes", summary.notes, _MOST_NOTES),
            escape(footer),
        ]
    )


def _setup_lines(summary: Summary) -> Iterator[str]:
    for title, facts in setup_of(summary).items():
        shown = ", ".join(escape(cut(fact, _LONGEST_NAME)) for fact in facts[:_MOST_FACTS])
        yield f"- **{title}:** {shown}" + (f", and {len(facts) - _MOST_FACTS:,} more" if facts[_MOST_FACTS:] else "")


def _cause(cause: RankedCause) -> str:
    first, *others = cause.findings
    line = f"**Finding {first.number}: {escape(cause.harm)}.** {escape(cut(first.text, _LONGEST_MESSAGE))}"
    if not others:
        return line
    places = [f"{each.number} in {each.place}" if each.place else str(each.number) for each in others[:_MOST_PLACES]]
    more = "; ..." if others[_MOST_PLACES:] else "."
    recurrence = f"{cause.recurrence}. See also finding {'; '.join(places)}{more}"
    return f"{line}\n  - {escape(cut(recurrence, _LONGEST_MESSAGE))}"


def _messages(title: str, diagnostics: Sequence[Diagnostic], most: int) -> str:
    return _list(title, [escape(cut(each.message, _LONGEST_MESSAGE)) for each in diagnostics[:most]], len(diagnostics))


def _list(title: str, items: Sequence[str], total: int) -> str:
    if total > len(items):
        items = [*items, f"report.html has {plural(total - len(items), 'other')}."]
    return "\n".join([f"### {title}\n", *(f"- {item}" for item in items)]) if items else ""
