"""The text of `shaketable --help`, which lists the commands by task."""

from collections.abc import Mapping

_COMMANDS_BY_TASK = {
    "Get started": ("demo", "init", "check", "lab", "schema"),
    "Inject faults": ("run", "search", "watch", "heal"),
    "Look for defects": ("robustness", "walk", "stress", "plan", "graph"),
    "Study the results": ("report", "replay", "verify", "availability"),
}
_START = """\
usage: shaketable COMMAND [--help] ...    or: shaketable --version

Find out how stateful infrastructure fails. Start with `shaketable demo`."""
_EXITS = """\
Exit status: 0 pass, 1 findings, 2 bad input, 3 inconclusive, 4 a fault could
not be undone, 70 a defect in Shaketable, 130 or 143 interrupted after healing."""


def main_help(purposes: Mapping[str, str]) -> str:
    """`purposes` says what each command does. A command that belongs to none of the tasks comes from a plug-in."""
    built_in = {name for names in _COMMANDS_BY_TASK.values() for name in names}
    groups = {**_COMMANDS_BY_TASK, "From plug-ins": tuple(name for name in purposes if name not in built_in)}
    lines = []
    for task, names in groups.items():
        if names:
            lines += [f"{task}:", *(f"  {name:<12}  {purposes[name]}" for name in names)]
    return "\n\n".join([_START, "\n".join(lines), _EXITS]) + "\n"
