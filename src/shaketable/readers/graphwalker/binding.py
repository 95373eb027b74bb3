"""Finds the code for a model's elements: Python functions, or scripts, of the same names."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from shaketable.readers.python_file import blaming, load_module, systems_in
from shaketable.readers.tet.folder import scripts_in, with_hooks
from shaketable.system.actions import Function, Probe
from shaketable.system.errors import input_error
from shaketable.system.operations import CHECK_TIMEOUT_S, SCRIPT_TIMEOUT_S
from shaketable.system.scripts import script_action
from shaketable.system.system import Description, accepts, describe

NOTHING = Probe(Function(lambda data: None, takes_session=False), CHECK_TIMEOUT_S)


def beside(model: Path) -> Path | None:
    """The Python file or the folder that has the model's name."""
    return next(
        (path for path in (model.with_suffix(".py"), model.with_suffix("")) if path.exists() and path != model), None
    )


class Binding:
    def __init__(self, path: Path | None, name: str) -> None:
        self.system = Description(name)
        self._path = path
        self._scripts: dict[str, Path] = {}
        self._names: Mapping[str, Any] = {}
        if path and path.is_dir():
            self._scripts = {script.stem: script for script in scripts_in(path)}
            self.system = with_hooks(self.system, path)
        elif path:
            self._names = vars(load_module(path))
            with blaming(path):
                self.system = next(
                    (replace(describe(each), name=name) for each in systems_in(self._names)), self.system
                )
            if self.system.state is not None:
                raise input_error(
                    "Its System has a state, and so has the drawn model.", "Leave `state=` out.", file=path
                )

    def probe(self, name: str, *, is_check: bool) -> Probe | None:
        if name in self._scripts:
            return Probe(script_action(self._scripts[name], None), SCRIPT_TIMEOUT_S)
        if not is_check and (operation := self.system.operations.get(name)) and not operation.parameters:
            action = operation.probe.action
            return (
                replace(operation.probe, action=self._adapt(action.call))
                if isinstance(action, Function)
                else operation.probe
            )
        if not callable(function := self._names.get(name)):
            return None
        return Probe(self._adapt(function), CHECK_TIMEOUT_S, (lambda reply: reply is not False) if is_check else None)

    def _adapt(self, function: Callable[..., Any]) -> Function:
        """It may take the session, and by the name `data` the model's variables."""
        keywords = ["data"] if "data" in inspect.signature(function).parameters else []
        takes_session = accepts(function, 1, *keywords)
        if not takes_session and not accepts(function, 0, *keywords):
            line = getattr(getattr(function, "__code__", None), "co_firstlineno", None)
            cause = f"{function.__name__}{inspect.signature(function)} has the wrong arguments."
            raise input_error(cause, "It may take (session), (data), or both.", file=self._path, line=line)

        def call(*session: Any, data: Mapping[str, Any]) -> Any:
            return function(*session, **dict.fromkeys(keywords, data))

        call.__name__ = getattr(function, "__name__", "?")
        return Function(call, takes_session)
