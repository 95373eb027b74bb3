"""A campaign's credentials go to the service of its spec, and to no other."""

import asyncio
import json

import pytest
from openapi.wiring.notes import PASSWORD, TOKEN
from support.web import mutual_tls, web_server

import shaketable as st
from shaketable.config.campaign import read_campaign
from shaketable.openapi.access import open_users
from shaketable.openapi.sweep import Access

LOAD = "workload: {getNote: {count: 2}}, duration: 200ms"


def campaign(notes, keys):
    return f"{{openapi: {{spec: api.json, url: '{notes.url}'}}, auth: {{bearer: {TOKEN}}}, {LOAD}, {keys}}}"


def test_a_check_on_another_origin_gets_no_credentials(bench, notes):
    with web_server() as other:
        summary = bench.run(campaign(notes, f"checks: {{other: {{http: 'http://127.0.0.1:{other.port}/'}}}}"))
    assert other.heard
    assert not any("Authorization" in each.headers for each in other.heard)
    assert {headers.get("Authorization") for _, _, headers in notes.requests} == {notes.authorization}
    assert summary["findings"] == []


def test_an_operation_on_another_origin_leaves_it_unclear_where_they_go(bench, notes):
    with web_server() as other, pytest.raises(st.InputError, match="Add `origins"):
        bench.run(campaign(notes, f"operations: {{other: {{http: 'http://127.0.0.1:{other.port}/'}}}}"))
    assert other.heard == notes.requests == []


def login(notes):
    return {
        "auth": {"api_key": {"header": "X-Client", "value": "client-key-1"}},
        "session": {
            "http": {"url": f"{notes.url}/login", "json": {"password": PASSWORD}},
            "capture": {"t": "reply.token"},
        },
        "headers": {"Authorization": "Bearer {{t}}"},
    }


def test_a_step_that_calls_the_service_gets_the_auth_in_a_run_and_in_a_sweep(bench, notes):
    async def log_in():
        user = open_users(Access(notes.url, {"first": login(notes)}, str(bench.folder)))["first"]
        await user.log_in()
        await user.close()

    bench.walk(bench.write(json.dumps({"openapi": {"spec": "api.json", **login(notes)}})), url=notes.url, steps=1)
    asyncio.run(log_in())
    assert [headers.get("X-Client") for _, path, headers in notes.requests if path == "/login"] == ["client-key-1"] * 2


def test_the_summary_counts_every_request_of_the_clean_up(bench, notes):
    notes.refusal = lambda method, _: 409 if method == "DELETE" else None
    summary = bench.walk("api.json", url=notes.url, headers={"Authorization": notes.authorization}, steps=3)
    assert summary["requests"] == len(notes.requests)


@pytest.mark.parametrize(
    ("keys", "is_sent"),
    [
        ("openapi: SPEC, auth: {bearer: T}", True),
        ("openapi: {spec: SPEC, auth: {bearer: T}}", True),
        ("openapi: SPEC, auth: {bearer: T, origins: [SPEC]}", True),
        ("openapi: SPEC, auth: {bearer: T, origins: [OTHER]}", False),
        ("openapi: {spec: SPEC, url: OTHER}, auth: {bearer: T}", False),
    ],
)
def test_the_request_for_the_spec_has_the_auth_that_is_meant_for_its_origin(bench, notes, keys, is_sent):
    with web_server() as other:
        keys = keys.replace("bearer: T", f"bearer: {TOKEN}").replace("OTHER", f"'http://127.0.0.1:{other.port}'")
        keys = keys.replace("[SPEC]", f"['{notes.url}']").replace("SPEC", f"'{notes.url}/spec.json'")
        read_campaign(bench.write(f"{{{keys}}}"), {})
    assert [("Authorization" in headers) for _, _, headers in notes.requests] == [is_sent]


def test_the_request_for_the_spec_has_the_certificates(bench):
    with web_server(tls=mutual_tls(bench.folder, "localhost", "client")) as server:
        spec = f"spec: 'https://localhost:{server.port}/spec'"
        with pytest.raises(st.InputError, match="CERTIFICATE_VERIFY_FAILED"):
            read_campaign(bench.write(f"openapi: {{{spec}}}"), {})
        keys = "verify: localhost.pem, cert: client.pem, key: client.key"
        with pytest.raises(st.InputError, match="not a spec"):
            read_campaign(bench.write(f"openapi: {{{spec}, {keys}}}"), {})
    assert [each.line for each in server.heard] == ["GET /spec HTTP/1.1"]
