"""What earlier releases stored still opens. Add a folder for each new format, and never edit an old one."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from support.bench import ROOT
from support.boxes import boxes_in

from shaketable.checkers.regression.baseline import baseline_of

HERE = Path(__file__).parent


def holds(new, old):
    """Whether all that the old summary says is in the new one. Later releases may add keys and reword messages."""
    if isinstance(old, dict):
        return all(key in new and (key == "message" or holds(new[key], value)) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == (pytest.approx(old) if isinstance(old, float) else old)


def unpack(stored, bench, **meanings):
    """Write a stored ledger as the bench's, with each @NAME@ in it filled in."""
    for name, text in json.loads(stored.read_text()).items():
        for word, meaning in {"FOLDER": bench.folder, **meanings}.items():
            text = text.replace(f"@{word}@", str(meaning))
        (bench.ledger / name).parent.mkdir(parents=True, exist_ok=True)
        (bench.ledger / name).write_text(text)


@pytest.mark.slow
@pytest.mark.parametrize(
    "history", sorted(HERE.glob("format-*/*/history.jsonl")), ids=lambda path: str(path.parent.relative_to(HERE))
)
def test_a_stored_history_gives_the_summary_that_it_gave_then(bench, history):
    shutil.copy(history, bench.folder)
    done = bench.cli("report", ".", "--json")
    assert done.returncode == 0, done.stderr
    assert holds(json.loads(done.stdout), json.loads(history.with_name("summary.json").read_text()))


@pytest.mark.parametrize(
    "stored", sorted(HERE.glob("format-*/ledger*.json")), ids=lambda path: str(path.relative_to(HERE))
)
def test_a_stored_ledger_heals(bench, stored):
    unpack(stored, bench)
    (bench.folder / "flag").touch()
    assert "the fault 'flag'" in bench.cli("heal", "--dry-run").stdout
    assert bench.cli("heal").returncode == 0
    assert not (bench.folder / "flag").exists()
    assert list(bench.ledger.iterdir()) == []


def test_a_stored_ledger_starts_its_container_and_removes_its_helper_and_its_compose_project(bench, docker_lab):
    with boxes_in(bench, docker_lab) as boxes:
        boxes.start(stored="lab/bare:1", copied="--label com.docker.compose.project=st-6419959859 lab/bare:1")
        docker_lab.sh("docker kill stored")
        meanings = {"ENGINE": "unix:///run/docker.sock", "PYTHON": sys.executable, "SOURCE": ROOT / "src"}
        unpack(HERE / "format-1/containers-ledger.json", bench, CONTAINER=boxes.inspect("stored")[0]["Id"], **meanings)
        healed = docker_lab.shaketable("heal")
        assert (healed.returncode, "removed the helper" in healed.stdout) == (0, True), healed.stderr
        assert (bool(boxes.pid("stored")), boxes.inspect("copied"), boxes.helpers()) == (True, [], [])
    assert list(bench.ledger.iterdir()) == []


def test_a_stored_baseline_gives_the_figures_of_its_run():
    assert baseline_of([HERE / "format-1/baseline.json"]) == baseline_of([HERE / "format-1/campaign"])
