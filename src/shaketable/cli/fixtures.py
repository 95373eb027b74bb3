"""The pytest plug-in. Every pytest run loads it, so it imports the rest late."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from shaketable.targets.lab.lab import Lab


@pytest.fixture
def shaketable_lab(request: pytest.FixtureRequest) -> "Iterator[Lab]":
    """Three hosts made of namespaces, or as many as an indirect parameter says. The test runs on their network."""
    from shaketable.targets.lab.lab import lab, why_no_lab

    if problem := why_no_lab():
        pytest.skip(problem)
    with lab(getattr(request, "param", 3)) as made:
        yield made
