"""A service that forgets its objects is found out even if new ones take their ids."""

import json

import pytest
from openapi.wiring.notes import SPEC, serving
from support.bench import kinds


@pytest.mark.parametrize(("forgets_at", "findings"), [(None, []), (8, ["lost"])])
def test_an_id_that_is_given_twice_is_a_loss(bench, forgets_at, findings):
    (bench.folder / "api.json").write_text(json.dumps(SPEC))
    with serving() as notes:
        titles = []

        def create(body):
            titles.append(json.loads(body)["title"])
            if len(titles) == forgets_at:
                notes.notes.clear()
            key = next(str(number) for number in range(1, 100) if str(number) not in notes.notes)
            notes.notes[key] = titles[-1]
            return 201, {"id": key, "title": titles[-1]}

        notes.create, notes.authorization = create, None
        workload = "workload: {createNote: {count: 20}}, duration: 500ms"
        summary = bench.run(f"{{openapi: {{spec: api.json, url: '{notes.url}'}}, {workload}}}")
    assert kinds(summary["findings"]) == findings
