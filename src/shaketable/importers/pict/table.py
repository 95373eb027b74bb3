"""The table that `plan` prints for a PICT model."""

from pathlib import Path

from shaketable.core.errors import input_error
from shaketable.core.units import parse_strength
from shaketable.importers.pict import factors
from shaketable.importers.pict.model import read_pict
from shaketable.launch.method import PlanTable
from shaketable.maths.covering.arrays import TooLarge
from shaketable.maths.covering.solver import TooHard


def pict_table(path: Path, strength: int | str, seed: int) -> PlanTable:
    """The rows that cover a PICT model at this strength, which is written as on the command line."""
    model = read_pict(path)
    try:
        rows = factors.rows_of(model, parse_strength(strength) or len(model.factors), seed)
        cells = list(factors.printed(model, rows))
    except ValueError as error:
        raise input_error(f"strength: {error}") from None
    except TooLarge as error:
        raise input_error(
            f"At this strength it has {error}.", "Lower the strength, or use fewer values.", file=path
        ) from None
    except TooHard:
        raise input_error(
            "Its constraints take more work to solve than the limit.", "Simplify them.", file=path
        ) from None
    except factors.Contradiction as clash:
        which = f"The constraints at lines {', '.join(map(str, clash.lines))} contradict each other"
        cause = f"{which if len(clash.lines) > 1 else 'This constraint can never hold'}, so no row is valid."
        raise input_error(cause, "Loosen one.", file=path, line=clash.lines[0]) from None
    return PlanTable(
        [factor.name for factor in model.factors],
        cells,
        None,
        [f"warning: {each}" for each in factors.never_used(model, rows)],
    )
