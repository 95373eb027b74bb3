"""A real service, from its spec and a token alone."""

import pytest
from openapi.services import gitea
from support.bench import need_program

import shaketable as st
from shaketable.core.history.exported_secrets import forget_exported


@pytest.mark.slow
def test_gitea_has_server_errors_and_keeps_its_data(bench):
    only = ["issueCreateIssue", "issueEditIssue", "issueGetComments", "issueCreateLabel", "issueGetMilestone"]
    with gitea.serving(need_program("gitea")) as service:
        before = service.snapshot()
        summary = st.robustness(
            service.spec_url, headers=service.headers(), include=only, log=service.log, requests=400, seed=1, out="run"
        )
        forget_exported()
        assert service.snapshot() == before
        assert len(service.read("/repos/search")["data"]) == len(gitea.REPOSITORIES)
    assert summary["never_succeeded"] == []
    assert {"resource": "issue", "fact": "It takes its index from reply.number."} in summary["learned"]
    (unknown_issue,) = [each for each in summary["findings"] if "issueGetComments" in each["operations"]]
    assert (unknown_issue["kind"], unknown_issue["reproduced"]) == ("internal-error", 1)
    assert "issue_comment.go" in unknown_issue["site"]
