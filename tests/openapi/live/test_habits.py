"""A sound service is neither accused nor littered, whatever its habits."""

import json

import pytest
from openapi.live.shelves import HABITS, serving

import shaketable as st


@pytest.mark.parametrize("habit", HABITS)
def test_a_sound_service_passes_and_keeps_exactly_what_others_made(bench, habit):
    with serving(habit) as service:
        summary = st.robustness(service.spec_url, requests=600, settle="100ms", seed=1, out="run")
    assert summary["verdict"] == "pass", summary["findings"] + summary["doubts"]
    assert summary["never_succeeded"] == []
    assert {key: json.dumps(row) for key, row in service.shelves.items()} == service.foreign
