"""`HttpUser`, `st.Http`, and the parts under them."""

import asyncio
import subprocess
from urllib.parse import quote

import pytest
from support.bench import free_port, need_program
from support.notes_service import PASSWORD, NotesService

import shaketable as st
from shaketable.config.campaign import read_campaign
from shaketable.core.description.captures import CaptureNeed
from shaketable.core.history.learned_secrets import learn_secret
from shaketable.core.history.secrets import Redactor
from shaketable.engine.calls.answers import raised
from shaketable.engine.calls.capture_stock import CaptureStock
from shaketable.protocols.http.user import HttpUser


@pytest.fixture
def service():
    service = NotesService()
    yield service
    service.close()


def with_user(bench, service, work, more=""):
    step = (
        f"{{http: {{url: '{service.url}/login', json: {{password: '{PASSWORD}'}}}}, capture: {{t: reply.token}}{more}}}"
    )
    login = read_campaign(bench.write(f"session: {step}\nauth: {{bearer: '{{{{t}}}}'}}"), {}).login

    async def main():
        user = HttpUser(service.url, login=login)
        try:
            await user.log_in()
            return await work(user)
        finally:
            await user.close()

    return asyncio.run(main())


def get(user, target="/notes"):
    return user.send("GET", target, {}, None, timeout_s=20)


def test_calls_that_get_a_401_together_share_one_renewal(bench, service):
    async def work(user):
        await get(user)
        service.tokens.clear()
        await user.warm(8)
        return await asyncio.gather(*(get(user) for _ in range(8)))

    replies = with_user(bench, service, work)
    assert [each.status for each in replies] == [200] * 8
    assert replies[0].headers["content-type"] == "application/json"
    assert len(service.issued) == 2


@pytest.mark.parametrize("told_by", ["expires_in", "jwt", "renew_every"])
def test_a_login_is_renewed_before_it_expires(bench, service, told_by):
    service.expires_in = {"expires_in": 0.2, "jwt": 1.0}.get(told_by)
    service.gives_jwts = told_by == "jwt"

    async def work(user):
        await asyncio.sleep(service.expires_in or 0.3)
        service.tokens.clear()
        return await get(user)

    assert with_user(bench, service, work, ", renew_every: 200ms" * (told_by == "renew_every")).status == 200
    assert service.statuses["listing", 401] == 0


def test_a_call_that_may_have_taken_effect_is_not_sent_again(bench, service):
    service.cannot_create = True

    async def work(user):
        failed = await user.send("POST", "/notes", {"content-type": "application/json"}, b"{}", timeout_s=20)
        return failed, await user.send("GET", "/hang", {}, None, timeout_s=0.2)

    failed, silent = with_user(bench, service, work)
    assert (failed.status, silent.status, silent.never_arrived) == (500, None, False)
    assert silent.failure == "no answer in 200 ms"
    assert (service.statuses["create", 500], len(service.issued)) == (1, 1)


def test_a_target_cannot_change_the_server_and_a_curl_line_works(bench, service):
    need_program("curl")

    async def work(user):
        curl = user.curl("POST", "/notes", {"Content-Type": "application/json"}, '{"title": "é\'"}'.encode())
        return [await get(user, target) for target in ("0/", "/a b", "/\r\nX: y")], curl

    replies, curl = with_user(bench, service, work)
    assert [each.unsent for each in replies] == [True] * 3
    subprocess.run(["sh", "-c", curl], check=True, capture_output=True)
    assert list(service.notes.values()) == ["é'"]


def test_a_parent_is_not_deleted_while_its_child_is_in_use_and_takes_the_child_with_it():
    stock = CaptureStock()
    parent, child = CaptureNeed("a", frozenset("p")), CaptureNeed("b", frozenset("pc"))
    deletion = CaptureNeed("a", frozenset("p"), "p", consumes=True)
    stock.add({"p": 1}, [])
    loan = stock.borrow(parent)
    stock.add({"c": 2}, [loan])
    loan.end()
    loan = stock.borrow(child)
    assert loan.thing.values == {"p": 1, "c": 2}
    assert stock.borrow(deletion) is None
    loan.end()
    loan = stock.borrow(deletion)
    assert stock.borrow(child) is None
    loan.end(is_consumed=True)
    assert (stock.borrow(child), stock.borrow(parent)) == (None, None)


def test_a_secret_is_masked_by_a_redactor_that_was_made_before_it_was_learned():
    redact, secret = Redactor(()), "Zq81+vv7Kx0Pe/w=="
    learn_secret(secret)
    assert redact(f"got {secret} at ?t={quote(secret, safe='')}") == "got *** at ?t=***"


def test_the_python_client_has_the_outcomes_of_a_probe(service):
    api = st.Http(service.url, auth=("alice", PASSWORD))

    def outcome(request, *arguments, **keywords):
        with pytest.raises(Exception) as caught:
            request(*arguments, **keywords)
        return raised(caught.value).outcome, isinstance(caught.value, st.Refused | st.Unknown)

    number = api.post("/notes", json={"title": "a"}).json()["id"]
    assert api.delete(f"notes/{number}", query={"a": [1, True], "b": None}).status == 204
    assert service.requests[-1][1] == f"/notes/{number}?a=1&a=true"
    assert api.get(f"/notes/{number}", allow=[404]).status == 404
    assert outcome(api.get, f"/notes/{number}") == ("refused", True)
    assert outcome(api.get, "/hang", timeout="100ms") == ("unknown", True)
    service.cannot_create = True
    assert outcome(api.post, "/notes", json={}) == ("failed", False)
    assert outcome(st.Http(f"http://127.0.0.1:{free_port()}").get, "/") == ("failed", False)


def test_the_python_client_keeps_cookies_and_renews_a_token(service):
    browser = st.Http(service.url)
    browser.post("/form", form={"csrf": "a+b/c=12345678", "password": PASSWORD})
    assert browser.get("/notes").status == 200
    service.uses_of_a_token = 1
    client = {"token_url": f"{service.url}/oauth", "client_id": "me", "client_secret": PASSWORD}
    api = st.Http(service.url, auth={"oauth2": client})
    assert [api.get("/notes").status for _ in range(2)] == [200, 200]
    assert service.statuses["oauth", 200] == 2
    with pytest.raises(st.InputError, match="Did you mean 'bearer'"):
        st.Http(service.url, auth={"baerer": "x"})


@pytest.mark.slow
@pytest.mark.parametrize("is_async", [False, True])
def test_a_python_operation_gets_a_curl_line_and_waits_out_a_429(bench, service, is_async):
    service.breaks_on_long_titles, service.throttled = True, 2
    system = st.System("notes")
    system.session(lambda: {"held": [st.Http(service.url, auth=("alice", PASSWORD))]})

    def create(session, title):
        return session["held"][0].post("/notes", json={"title": title})

    async def create_later(session, title):
        return await create(session, title)

    system.operation(name="create", params={"title": st.Text(1, 20)})(create_later if is_async else create)
    summary = bench.robustness(system)
    assert service.statuses["create", 429] == 2
    assert {each["kind"] for each in summary["findings"]} == {"internal-error"}
    assert f"-X POST {service.url}/notes -H 'Authorization: Basic ***'" in summary["findings"][0]["curl"]
