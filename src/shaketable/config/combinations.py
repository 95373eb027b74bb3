"""Checks the combinations of a matrix against the campaign's target, and has the target configure its servers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from shaketable.config.matrix import Combination, combinations_of
from shaketable.config.target_kinds import CampaignTarget
from shaketable.config.targets import target_in
from shaketable.config.yaml_document import Document
from shaketable.core.errors import InputError


def checked_combinations(
    document: Document, overrides: Mapping[str, Any], scenarios: Sequence[str] = ()
) -> list[Combination]:
    """The combinations of the campaign's matrix. Raises InputError if two of them would test the same thing."""
    combinations = combinations_of(document, overrides, scenarios)
    if isinstance(target := target_in(document), CampaignTarget):
        target.check_combinations(document, combinations)
    return combinations


def configure_servers(document: Document, combination: Combination, tell: Callable[[str], None]) -> None:
    """Give a ready system's servers the combination's settings. Any other campaign applies them by itself."""
    if isinstance(target := target_in(document), CampaignTarget):
        target.configure_servers(document, combination, tell)


@contextmanager
def naming_errors(combination: Combination) -> Iterator[None]:
    """Add the combination to an InputError, since the line that it names may hold only a placeholder."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{error}\nThe campaign was read with {combination}.") from None
