"""What a run made is removed even if the run is killed, and nothing else is."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from openapi.wiring.notes import PASSWORD, TOKEN
from support.bench import SHAKETABLE, wait_until

from shaketable.core.errors import InputError
from shaketable.openapi import sweep
from shaketable.openapi.leftovers import Leftovers
from shaketable.openapi.removal import LeftoverRemover, ServiceUnreachable
from shaketable.protocols.http.user import HttpUser

MARK = "qwrtzpsd"
HEADER = f"Authorization: Bearer {TOKEN}"
STORED = Path(__file__).parents[2] / "stored" / "format-1"


def remove(notes, leftovers, **options):
    async def work():
        user = HttpUser(f"{notes.url}/v1", {"Authorization": notes.authorization})
        try:
            return await LeftoverRemover({"first": user}, leftovers, MARK, 30, **options).remove_all()
        finally:
            await user.close()

    return asyncio.run(work())


def journal_of(notes, *keys):
    leftovers = Leftovers()
    for key in keys:
        notes.notes[key] = f"A {MARK}"
        leftovers.made(f"/notes/{key}", "first")
    return leftovers


def deletes(notes):
    return [path.rpartition("/")[2] for method, path, _ in notes.requests if method == "DELETE"]


def test_the_newest_goes_first_and_what_was_blocked_is_tried_again(notes):
    before, leftovers = dict(notes.notes), journal_of(notes, "a", "b", "c")
    leftovers.made("/notes/never-there", "first")
    notes.refusal = lambda _, path: 409 if path.endswith("/c") and "a" in notes.notes else None
    assert remove(notes, leftovers) == {}
    assert deletes(notes) == ["never-there", "c", "b", "a", "c"]
    assert notes.notes == before


def test_a_list_is_searched_to_its_last_page_for_the_token_alone(notes):
    before, leftovers = dict(notes.notes), Leftovers()
    notes.is_paged = True
    notes.notes |= {"mine": f"x{MARK.upper()}1", "..": MARK}
    leftovers.watch("/notes", "/notes/{id}", {"id": ("id",)}, "first")
    assert list(remove(notes, leftovers)) == ["an item of /notes"]
    assert deletes(notes) == ["mine"]
    assert notes.notes == {**before, "..": MARK}


def test_a_refusal_is_named_a_rate_limit_is_waited_for_and_an_outage_proves_nothing(notes):
    statuses = [429, 429, 403]
    notes.refusal = lambda *_: statuses.pop(0) if statuses else 503
    leftovers = journal_of(notes, "a")
    assert "HTTP 403" in remove(notes, leftovers)["/notes/a"]
    with pytest.raises(ServiceUnreachable):
        remove(notes, leftovers)
    assert len(leftovers.objects) == 1


def hang_up(*_):
    raise ConnectionResetError


def test_a_delete_that_the_service_hangs_up_on_is_named_and_the_others_go_on(notes):
    leftovers = journal_of(notes, "a", "long", "c")
    notes.refusal = lambda _, path: hang_up() if path.endswith("/long") else None
    assert list(remove(notes, leftovers)) == ["/notes/long"]
    assert [key for key in notes.notes if not key.startswith("old-")] == ["long"]
    notes.refusal = hang_up
    with pytest.raises(ServiceUnreachable):
        remove(notes, leftovers)


def test_an_old_journal_spares_an_id_that_is_now_someone_elses(notes):
    leftovers = journal_of(notes, "a", "b")
    notes.notes["a"] = "A note in a new database"
    assert list(remove(notes, leftovers, needs_proof=True)) == ["/notes/a"]
    assert deletes(notes) == ["b"]


def test_a_journal_reads_back_without_its_torn_line_and_a_later_format_is_refused(tmp_path):
    path = tmp_path / "journal"
    written = Leftovers(path)
    written.watch("/old", "/old/{id}", {"id": ("id",)}, "first")
    written.unwatch()
    written.watch("/notes", "/notes/{id}", {"id": ("data", 0)}, "second")
    written.gone(written.made("/notes/a", "first"))
    written.made("/notes/b", "second")
    path.write_text(path.read_text() + '{"format": 1, "go')
    read = Leftovers.read(path)
    assert (read.objects, read.lists) == (written.objects, written.lists)
    assert len(read.objects) == len(read.lists) == 1
    path.write_text('{"format": 2}\n')
    with pytest.raises(InputError, match="later release"):
        Leftovers.read(path)


def test_the_stored_order_and_journal_are_still_understood(notes):
    before = dict(notes.notes)
    notes.notes |= {"known": MARK, "unanswered": MARK}
    order = (STORED / "openapi-sweep.json").read_text()
    order = order.replace("@URL@", notes.url).replace("@JOURNAL@", str(STORED / "openapi-journal.jsonl"))
    words = [sys.executable, "-c", "from shaketable.openapi.sweep import main; main()", order]
    lacking = subprocess.run(words, capture_output=True, text=True)
    assert lacking.returncode == 1
    assert "SHAKETABLE_HEADER_AUTHORIZATION is not set" in lacking.stderr
    assert (
        subprocess.run(words, env={**os.environ, "SHAKETABLE_HEADER_AUTHORIZATION": f"Bearer {TOKEN}"}).returncode == 0
    )
    assert notes.notes == before


def test_a_service_that_is_down_keeps_the_lease_open(notes, monkeypatch):
    notes.refusal = lambda *_: 503
    order = (STORED / "openapi-sweep.json").read_text().replace('"within_s": 10.0', '"within_s": 0')
    order = order.replace("@URL@", notes.url).replace("@JOURNAL@", str(STORED / "openapi-journal.jsonl"))
    monkeypatch.setenv("SHAKETABLE_HEADER_AUTHORIZATION", notes.authorization)
    monkeypatch.setenv("SHAKETABLE_HEALING", "yes")
    monkeypatch.setattr(sys, "argv", ["sweep", order])
    with pytest.raises(SystemExit, match="does not answer: HTTP 503"):
        sweep.main()


def kill_during_a_create(bench, notes, *source):
    """The run has made one note, and does not know the id of a second."""
    notes.silent_at = len(notes.notes) + 2
    words = ["walk", *source, "--url", notes.url, "--exclude", "getReport", "--timeout", "5m"]
    run = bench.spawn([*SHAKETABLE, *words, "--seed", "1", "--out", bench.new_out()])
    assert notes.silent.wait(120)
    ledger = [path.read_bytes() for path in bench.ledger.rglob("*") if path.is_file()]
    assert ledger
    assert not any(TOKEN.encode() in text or PASSWORD.encode() in text for text in ledger)
    run.kill()
    run.wait()


@pytest.mark.slow
def test_the_watchdog_logs_in_and_removes_what_a_killed_run_made(bench, notes):
    before = dict(notes.notes)
    campaign = bench.write(f"""
        openapi:
          spec: api.json
          session: {{http: {{url: "{notes.url}/login", json: {{password: {PASSWORD}}}}}, capture: {{key: reply.token}}}}
          headers: {{Authorization: "Bearer {{{{key}}}}"}}
        """)
    kill_during_a_create(bench, notes, campaign)
    wait_until(lambda: not any(bench.ledger.iterdir()), within_s=120, every_s=0.05)
    assert notes.notes == before


@pytest.mark.slow
def test_heal_names_what_the_service_will_not_delete_and_then_lets_it_go(bench, notes, command, monkeypatch):
    before = dict(notes.notes)
    notes.refusal = lambda method, _: 409 if method == "DELETE" and notes.silent.is_set() else None
    kill_during_a_create(bench, notes, "api.json", "--header", HEADER)
    wait_until(lambda: not any("watchdog" in " ".join(each) for each in bench.strays()), within_s=120, every_s=0.1)
    assert "would clear the run's objects" in command("heal", "--dry-run")[1]
    monkeypatch.setenv("SHAKETABLE_HEADER_AUTHORIZATION", f"Bearer {TOKEN}")
    status, printed = command("heal")
    assert status == 0
    assert [f"/notes/{key} (HTTP 409" in printed for key in notes.notes.keys() - before] == [True, True]
    assert TOKEN not in printed
    assert list(bench.ledger.iterdir()) == []


def test_a_run_that_ends_names_what_it_could_not_delete_and_leaves_no_lease(bench, notes):
    notes.refusal = lambda method, _: 403 if method == "DELETE" else None
    summary = bench.walk("api.json", url=notes.url, headers={"Authorization": notes.authorization}, steps=5)
    left = [key for key in notes.notes if not key.startswith("old-")]
    (note,) = (each["message"] for each in summary["notes"] if each["kind"] == "left-behind")
    assert left[-1] in note
    assert TOKEN not in json.dumps(summary)
    assert list(bench.ledger.iterdir()) == []
