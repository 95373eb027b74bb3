"""Loads a Python file of the user's, and turns whatever goes wrong into an error with its line."""

import itertools
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from shaketable.system.errors import InputError, input_error
from shaketable.system.system import Description, System, describe
from shaketable.system.text import read_text

_LARGEST_BYTES = 2**20
_numbers = itertools.count()


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Whatever the user's code raises in here is bad input, at its innermost line in that file."""
    try:
        yield
    except (Exception, SystemExit) as error:
        name = str(path.absolute())
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == name]
        if isinstance(error, SyntaxError) and error.filename == name:
            raise input_error(
                f"This is not valid Python: {error.msg}.", "Mend it.", file=path, line=error.lineno
            ) from None
        line = lines[-1] if lines else None
        if isinstance(error, InputError):
            raise input_error(str(error), file=path, line=line) from None
        remedy = "Install it where Shaketable is installed." if isinstance(error, ImportError) else "Mend that line."
        raise input_error(f"{type(error).__name__}: {error}.", remedy, file=path, line=line) from None


def load_module(path: Path) -> ModuleType:
    source = read_text(path, _LARGEST_BYTES)
    module = ModuleType(f"_shaketable_user_{next(_numbers)}")
    module.__file__ = str(path.absolute())
    sys.modules[module.__name__] = module  # Dataclasses and pickle look their module up.
    if (folder := str(path.absolute().parent)) not in sys.path:
        sys.path.append(folder)  # Last, so that a redis.py of the user's does not hide the library.
    with blaming(path):
        exec(compile(source, module.__file__, "exec", dont_inherit=True), module.__dict__)
    return module


def systems_in(names: Mapping[str, Any]) -> list[System]:
    """The one called `system`, or else all."""
    if isinstance(names.get("system"), System):
        return [names["system"]]
    return list({id(value): value for value in names.values() if isinstance(value, System)}.values())


def read_system(path: Path) -> Description:
    names = vars(load_module(path))
    systems = systems_in(names)
    if len(systems) != 1:
        cause = "It defines several systems." if systems else "It defines no system."
        raise input_error(cause, 'Write: system = st.System("name")', file=path)
    with blaming(path):
        return replace(describe(systems[0]), names=names)
