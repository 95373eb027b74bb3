import json

import pytest
from openapi.wiring.notes import SPEC, serving

from shaketable.cli.main import dispatch
from shaketable.core.history.exported_secrets import forget_exported


@pytest.fixture
def notes(bench):
    """The service, with its spec in the bench's folder as api.json."""
    (bench.folder / "api.json").write_text(json.dumps(SPEC))
    with serving() as server:
        yield server
    forget_exported()


@pytest.fixture
def command(capfd):
    """Runs a command in this process, and gives its exit status and all that it printed."""

    def run(*words):
        status = dispatch([str(word) for word in words])
        return status, "".join(capfd.readouterr())

    return run
