"""The command line. A command's module is imported only when it runs, which keeps `--help` quick."""

import gc
import pkgutil
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from shaketable.cli.arguments import parse, parser
from shaketable.core.errors import InputError
from shaketable.core.history.secrets import known_redactor
from shaketable.launch.exit_status import BAD_INPUT, run_to_exit
from shaketable.launch.input_warnings import print_input_warnings
from shaketable.launch.terminal import say


def dispatch(words: Sequence[str]) -> int:
    """Run the command that the words name, and return its exit status."""
    if not words:
        parser().print_help(sys.stderr)
        return BAD_INPUT
    if words[0] in ("-v", "--verbose") and len(words) > 1:
        words = [words[1], words[0], *words[2:]]  # It is an option of each command, but people also type it first.
    options = parse(words)
    try:
        with _debug_log_on_stderr() if options.verbose else nullcontext():
            status: int | None = _import_command(options.handler)(options)
    except InputError as error:
        # An error about an option starts with its keyword in Python. Name it as the user typed it.
        keyword, colon, rest = str(error).partition(": ")
        flag = f"--{keyword.replace('_', '-')}"
        if colon and flag in (word.partition("=")[0] for word in words):
            raise InputError(f"{flag}: {rest}") from None
        raise
    return status or 0


def _import_command(handler: str) -> Callable[[Namespace], int | None]:
    """Imports make many objects and little garbage, so the garbage collector never looks at them, even at exit."""
    gc.disable()
    try:
        command: Callable[[Namespace], int | None] = pkgutil.resolve_name(handler)
        gc.freeze()
    finally:
        gc.enable()
    return command


def _debug_log_on_stderr() -> AbstractContextManager[None]:
    from shaketable.core.debug_log import logging_to_terminal  # Late, to keep `--help` quick.

    return logging_to_terminal(say, lambda text: known_redactor()(text))


def main() -> None:
    gc.set_threshold(10_000)  # At the usual threshold, collections are a tenth of a short run.
    print_input_warnings()
    run_to_exit(lambda: dispatch(sys.argv[1:]))
