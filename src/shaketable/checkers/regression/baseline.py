"""Writes and reads baseline.json, which has only the figures that a comparison needs, so that it can be committed."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from shaketable.checkers.analysis import campaign_summary
from shaketable.checkers.outages.summary import ScenariosSummary
from shaketable.checkers.regression.comparison import pooled, samples_of
from shaketable.checkers.regression.events import Sample
from shaketable.core.errors import InputError, input_error
from shaketable.core.history.folder import HISTORY, run_folders
from shaketable.core.text import read_text

BASELINE = "baseline.json"
_FORMAT = 1
_LARGEST_BYTES = 16 * 2**20
_REMEDY = f"Copy {BASELINE} from a run folder again. `shaketable report RUN` writes it there."
_Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class _Figure(msgspec.Struct):
    """A Sample as the file holds it. Files outlive releases, so a new field needs a default."""

    scenario: str
    operation: str
    what: str
    values_s: Annotated[list[_Seconds], msgspec.Meta(min_length=1)]
    floor_s: _Seconds


class _File(msgspec.Struct):
    """The whole of baseline.json."""

    baseline_format: Annotated[int, msgspec.Meta(ge=1)]
    figures: list[_Figure]


def render_baseline(run: ScenariosSummary) -> str:
    """One line for each figure, in the campaign's order, after the run's verdict, which is only for a reviewer."""
    lines = [f"\n    {json.dumps(msgspec.to_builtins(x), ensure_ascii=False)}" for x in samples_of(run.scenarios)]
    head = f'"baseline_format": {_FORMAT},\n  "verdict": "{run.verdict}"'
    return f'{{\n  {head},\n  "figures": [{",".join(lines)}\n  ]\n}}\n'


def baseline_of(paths: Sequence[Path]) -> list[Sample] | None:
    """The figures of these runs and files, or None without any. Pooling several also shows the noise between runs."""
    samples = [sample for path in run_folders(paths) for sample in _samples_at(path)]
    return list(pooled(samples).values()) if paths else None


def _samples_at(path: Path) -> Iterable[Sample]:
    if (path / HISTORY).exists():
        return samples_of(campaign_summary(path).scenarios)
    if (path / BASELINE).exists():
        return _read(path / BASELINE)
    if path.is_file() or (path.suffix == ".json" and not path.is_dir()):
        return _read(path)
    return samples_of(campaign_summary(path).scenarios)  # This raises the error for a path that holds no run.


def _read(path: Path) -> list[Sample]:
    content = _parse(path)
    if not isinstance(content, dict) or "baseline_format" not in content:
        raise input_error("It is not a baseline.", f"Give a run folder, or the {BASELINE} from one.", file=path)
    version = content["baseline_format"]
    if isinstance(version, int) and version > _FORMAT:
        cause = f"It is a baseline of format {version}, and this release reads only format {_FORMAT}."
        raise input_error(cause, "Upgrade Shaketable.", file=path)
    try:
        figures = msgspec.convert(content, _File).figures
    except (msgspec.ValidationError, UnicodeError) as error:
        raise _damaged(path, str(error)) from None
    if not figures:
        raise input_error("It has no figures.", "Take the baseline from a run whose calls succeeded.", file=path)
    return [Sample(*msgspec.structs.astuple(each)) for each in figures]


def _parse(path: Path) -> Any:
    text = read_text(path, _LARGEST_BYTES)
    try:
        return json.loads(text)  # Unlike msgspec's decoder, this one gives the line of an error.
    except json.JSONDecodeError as error:
        raise _damaged(path, error.msg, error.lineno) from None
    except (ValueError, RecursionError):
        raise _damaged(path, "A number is too long, or it is nested too deeply") from None


def _damaged(path: Path, cause: str, line: int | None = None) -> InputError:
    return input_error(f"It is damaged, cut short or not a baseline ({cause}).", _REMEDY, file=path, line=line)
