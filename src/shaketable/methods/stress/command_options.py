"""Applies the options of the `stress` command. They are turned into campaign keys, so that one reader checks both."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from shaketable.config.calls import CallReader
from shaketable.config.kind_keys import options_of
from shaketable.config.meter_reading import ReadsMeterSection
from shaketable.config.meters import at, level_of, read_meter
from shaketable.config.names import Names
from shaketable.config.validation import validate
from shaketable.config.yaml_document import Document, scalar
from shaketable.control.input_reader import with_start
from shaketable.control.options import Hold, StressOptions
from shaketable.control.reader import StressReader, check_together
from shaketable.core.description.actions import CallSpec, Command
from shaketable.core.description.campaign import Campaign
from shaketable.core.description.operations import SCRIPT_TIMEOUT_S, Operation
from shaketable.core.description.parameters import Integer, Text
from shaketable.core.description.system import Description
from shaketable.core.errors import InputError, input_error, nearest
from shaketable.core.kinds.meter import Meter
from shaketable.core.kinds.method import Method
from shaketable.core.registry import all_kinds
from shaketable.core.templates import variable_name
from shaketable.core.units import parse_share, parse_weight
from shaketable.maths.pid import Gains
from shaketable.openapi.sources import SpecOptions

COMMAND = "command"
_OTHER_NAMES = {"memory": "rss", "time": "latency", "files": "open_files", "fds": "open_files"}
_OPTION_OF = {"range": "input", "choices": "input", "setpoint": "target"}


@dataclass(frozen=True)
class Given:
    """The options as the user wrote them. `plain` has those that need no parsing here: cases, duration and interval."""

    inputs: Mapping[str, str] = field(default_factory=dict)
    targets: Mapping[str, str] = field(default_factory=dict)
    limits: Mapping[str, str] = field(default_factory=dict)
    # By the name of the input, which may be empty if there is only one.
    starts: Mapping[str, str] = field(default_factory=dict)
    ceiling: bool = False
    screen: bool = False
    gains: str | None = None
    tolerance: str | None = None
    plain: StressOptions = field(default_factory=StressOptions)
    # These three are only for a spec.
    spec: SpecOptions = field(default_factory=SpecOptions)
    rate_per_s: float | None = None
    requests: int | None = None


class _OptionsDocument(Document):
    """Campaign keys that were made from options. Its errors name the option, and have no file or line."""

    def error(self, where: Sequence[str | int], cause: str, remedy: str = "") -> InputError:
        key, colon, rest = cause.partition(": ")
        return input_error(f"{_OPTION_OF.get(key, key)}{colon}{rest}", remedy)


def _reader(data: Any, hosts: Collection[str] = ()) -> CallReader:
    document = _OptionsDocument(Path("options"), data)
    return CallReader(document, Names(document, {}, hosts))


def one_liner(words: Sequence[str], given: Given, timeout_s: float | None) -> Campaign:
    """Describe a campaign whose only operation is the command after `--`."""
    if not given.inputs or not given.targets:
        raise input_error("A command needs --input and --target.", "Write: --input n=2..1000 --target peak-rss=100MiB")
    reader, text = _reader({}), " ".join(words)
    kinds = {name: Text() if "as" in _input(name, spec) else Integer(0, 0) for name, spec in given.inputs.items()}
    for name in kinds:
        if not re.fullmatch(r"(env\.)?[A-Za-z_]\w*", name, re.ASCII) or name in ("workdir", "tag", "reply"):
            raise input_error(f"'{name}' cannot be an input.", "Use another name, of letters, digits and _.")
    command: Command = reader.command(list(words), (), kinds)
    if program := command.missing_program():
        raise input_error(
            f"The program '{program}' was not found, or cannot be run.", "Check its name and permissions."
        )
    parameters = {name: kind for name, kind in kinds.items() if not name.startswith("env.")}
    used = {each.name for word in command.words for each in word.placeholders}
    warnings = [
        f"The command has no {{{{{name}}}}}, so that input reaches it only as ${variable_name(name)}."
        for name in parameters
        if name not in used and variable_name(name) not in text
    ]
    operation = Operation(COMMAND, CallSpec(command, timeout_s or SCRIPT_TIMEOUT_S), parameters)
    name = " ".join(Path(word).name for word in words[:2] if "{{" not in word and word[:1] != "-")[:60] or COMMAND
    return Campaign(
        name,
        Description(name, operations={COMMAND: operation}),
        ports=tuple(reader.names.ports),
        secrets=tuple(reader.names.secrets),
        warnings=tuple(warnings),
    )


def with_options(campaign: Campaign, given: Given) -> Campaign:
    """Add the options to the campaign. With `--target`, they replace what its `stress:` section does."""
    system, options = campaign.system, StressOptions.of(campaign)
    wanted = [name for name in (*given.targets, *given.limits) if name not in system.meters]
    data = {"meters": {name: _meter(name, campaign) for name in wanted}, "stress": _stress(given)}
    reader = _reader(data, campaign.hosts)
    top = validate(reader.document, {})
    system.meters |= {
        name: read_meter(reader, name, each, system, campaign.services) for name, each in top.meters.items()
    }
    for name, text in given.limits.items():
        limit = at(reader.document, ("limit",), lambda: level_of(system.meters[name], text))  # noqa: B023 - called at once
        system.meters[name] = replace(system.meters[name], limit=limit)
    read = StressReader(reader, system, campaign.services).options(options_of(top, all_kinds(Method)["stress"]))
    if given.targets:
        options = StressOptions(
            read.holds, read.screen, cases=options.cases, duration_s=options.duration_s, every_s=options.every_s
        )
    if not options.holds and (given.starts or given.ceiling or given.gains or given.tolerance):
        raise input_error("--start, --ceiling, --gains and --tolerance go with a level to hold.", "Remove them.")
    for name in given.starts.keys() - {each.name for each in options.inputs}:
        if name or len(options.inputs) > 1:
            raise input_error("--start does not name an input.", nearest(name, [each.name for each in options.inputs]))
    holds = tuple(_adjusted(hold, given, reader) for hold in options.holds)
    check_together(reader.document, holds)
    lengths = {key: value for key in ("cases", "duration_s", "every_s") if (value := getattr(given.plain, key))}
    return replace(options, holds=holds, **lengths).added_to(campaign)


def _adjusted(hold: Hold, given: Given, reader: CallReader) -> Hold:
    """Apply `--start`, `--ceiling`, `--gains` and `--tolerance` to a hold."""
    document, start = reader.document, given.starts.get(hold.input.name, given.starts.get(""))
    return replace(
        hold,
        input=hold.input if start is None else with_start(hold.input, start, reader, ("start",)),
        is_ceiling=hold.is_ceiling or given.ceiling,
        gains=at(document, ("gains",), lambda: _gains(given.gains)) if given.gains else hold.gains,
        tolerance=at(document, ("tolerance",), lambda: _tolerance(given.tolerance)) or hold.tolerance,
    )


def _gains(text: str | None) -> Gains:
    values = [parse_weight(each) for each in (text or "").split(",")]
    if len(values) > 3 or not any(values[:2]):
        raise ValueError(f"'{text}' is not a set of gains. Write P,I,D, as in 0.5,0.1,0, with P or I above 0.")
    return Gains(*values)


def _tolerance(text: str | None) -> float | None:
    if text is not None and not 0 < parse_share(text) <= 0.5:
        raise ValueError(f"{text} is out of range. Use more than 0, up to 50%.")
    return None if text is None else parse_share(text)


def _meter(name: str, campaign: Campaign) -> dict[str, Any]:
    """Turn KIND or KIND:SUBJECT into the keys of a meter. A kind such as `p95` is a percentile of latency."""
    word, _, subject = name.partition(":")
    kinds = {key: kind for key, kind in all_kinds(Meter).items() if _subject_hint(kind)}
    key, more = word.lower().replace("-", "_"), {}
    if key not in kinds and re.fullmatch(r"p\d[\d.]*", key):
        key, more = "latency", {"percentile": key[1:]}
    kind = kinds.get(key) or kinds.get(_OTHER_NAMES.get(key, ""))
    if kind is None:
        names = [*campaign.system.meters, *(each.replace("_", "-") for each in kinds)]
        raise input_error(f"There is no meter '{name}'.", nearest(name, names))
    subjects = kind.likely_subjects(campaign) if isinstance(kind, ReadsMeterSection) else []
    if not subject and len(subjects) != 1:
        example = subjects[0] if subjects else _subject_hint(kind)
        raise input_error(f"'{name}' does not say what to read.", f"Write {word}:{example}.")
    return {kind.name: subject or subjects[0], **more}


def _subject_hint(kind: Meter) -> str | None:
    """Return what follows the colon in an example, or None for a kind that needs a campaign file."""
    return kind.subject_hint if isinstance(kind, ReadsMeterSection) else "SUBJECT"


def _input(name: str, spec: str) -> dict[str, Any]:
    """Turn LOW..HIGH, WRAPPER:LOW..HIGH or A,B,C into the keys of an input."""
    if found := re.fullmatch(r"(?:(.+):)?([^:,]+?)\.\.([^:,]+)", spec):
        return {"input": name, "range": [found[2], found[3]], **({"as": found[1]} if found[1] else {})}
    if "," in spec:
        return {"input": name, "choices": [_choice(each) for each in spec.split(",")]}
    if spec:
        raise input_error(
            f"'{spec}' is not a range for '{name}'.", "Write LOW..HIGH, text:LOW..HIGH, or choices as in a,b,c."
        )
    return {"input": name}


def _choice(text: str) -> Any:
    """Return the number that the text spells exactly, or else the text."""
    value = scalar(text)
    return value if value is not None and str(value) == text else text


def _stress(given: Given) -> dict[str, Any]:
    """Turn `--input` and `--target` into a `stress:` section."""
    inputs = [_input(name, spec) for name, spec in given.inputs.items()]
    if bool(inputs) != bool(given.targets):
        raise input_error("--input and --target go together.", "Give both.")
    if given.screen:
        return {"screen": {"inputs": inputs, "meters": list(given.targets)}} if inputs else {}
    if len(inputs) not in (1, len(given.targets)):
        raise input_error(
            "The inputs and the targets do not pair up.", "Give an input for each target, in order, or one for all."
        )
    for name, level in given.targets.items():
        if not level:
            raise input_error(f"The target '{name}' has no level.", f"Write {name}=LEVEL.")
    pairs = zip(given.targets.items(), inputs * len(given.targets), strict=False)
    return {"hold": [{"meter": name, "setpoint": levels.split(","), **each} for (name, levels), each in pairs]}
