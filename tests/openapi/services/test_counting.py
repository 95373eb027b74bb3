"""The benchmark's figures come from the servers' logs, so its counting is checked too."""

from types import SimpleNamespace

import pytest
from apis import logs
from openapi.services import gitea
from support.bench import need_program, wait_until

COMMENTS = "GET /repos/{owner}/{repo}/issues/{index}/comments"
PANIC = """\
2026/01/01 00:00:00 HTTPRequest [W] router: failed    GET /api/v1/a?b=c for 127.0.0.1:1, panic in 1ms @ a/a.go:1(a.A)
2026/01/01 00:00:00 routers/common/errpage.go:25:RenderPanicErrorPage() [E] PANIC: nil
/go/src/runtime/panic.go:1 (0x1)
/gitea/modules/web/recover.go:2 (0x2)
/go/src/runtime/panic.go:3 (0x3)
/gitea/models/a/a.go:4 (0x4)
/gitea/routers/a/a.go:5 (0x5)
"""


@pytest.mark.slow
def test_giteas_log_gives_requests_successes_and_sites_and_its_snapshot_shows_damage():
    with gitea.serving(need_program("gitea")) as service:
        before = service.snapshot()
        service.call("GET", "/version")
        wait_until(lambda: b"/version" in service.log.read_bytes())
        start = service.log.stat().st_size
        assert [service.read(f"/repos/a/a/issues/{index}/comments") for index in (8, 9)] == [500, 500]
        service.call("PATCH", "/orgs/a", {"description": "changed"})

        def counted(most=None):
            entries = logs.gitea(service.log.read_bytes()[start:].decode())
            return logs.count(entries, service, {COMMENTS, "PATCH /orgs/{org}"}, most)

        wait_until(lambda: counted()["reached"] == ["PATCH /orgs/{org}"])
        [(site, operations)] = counted()["errors"].items()
        assert site.startswith("repo/issue_comment.go:") and operations == [COMMENTS]
        assert counted(most=1)["requests"] == 1 and not counted(most=1)["reached"]
        assert service.snapshot()["/orgs/a"] != before["/orgs/a"]


def test_a_panic_counts_as_a_request_and_has_the_site_that_raised_it():
    service = SimpleNamespace(spec={"paths": {"/a": {"get": {}}}}, base_path="/api/v1", spec_path="/spec")
    counts = logs.count(logs.gitea(PANIC), service, {"GET /a"})
    assert (counts["requests"], counts["errors"]) == (1, {"models/a/a.go:4 panic": ["GET /a"]})
