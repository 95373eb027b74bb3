"""The real services: which of their operations are tested, and the help that Schemathesis gets on each."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from openapi.services.gitea import Gitea

from apis import logs
from apis.kinto import Kinto
from apis.prefect import Prefect


@dataclass
class Tuning:
    """A spec, the text of a schemathesis.toml, and more options."""

    spec: dict
    settings: str
    options: list


@dataclass
class Subject:
    server: type
    install: str
    read_log: Callable
    include: list
    tune: Callable

    def selected(self, spec):
        operations = logs.operations_of(spec)
        return {f"{method} {path}" for method, path in operations if any(fnmatchcase(path, g) for g in self.include)}


def given(**parameters):
    return "[parameters]\n" + "".join(f'"{name}" = "{value}"\n' for name, value in parameters.items())


# Only server errors are counted, so no request is spent on other checks, and no other failure ends an operation's turn.
ONLY_SERVER_ERRORS = ["--checks", "not_a_server_error", "--continue-on-failure"]


def tune_for_gitea(service):
    """A repository and its owner, only the token's scheme, and no call that would remove or rename the repository."""
    service.call("POST", "/user/repos", {"name": "given", "auto_init": True})
    scheme = "AuthorizationHeaderToken"
    security = {
        "security": [{scheme: []}],
        "securityDefinitions": {scheme: service.spec["securityDefinitions"][scheme]},
    }
    settings = given(owner="alice", repo="given") + f'[auth.openapi.{scheme}]\napi_key = "{service.tokens["alice"]}"\n'
    options = ["--exclude-operation-id", "repoDelete", "--exclude-operation-id", "repoEdit", "--max-examples", "30"]
    return Tuning(service.spec | security, settings, options)


def tune_for_kinto(service):
    """A bucket and a collection, and neither of the calls that would remove them with all the others."""
    service.call("PUT", "/buckets/given", {})
    service.call("PUT", "/buckets/given/collections/given", {})
    options = ["--header", f"Authorization: {service.tokens['alice']}", *ONLY_SERVER_ERRORS, "--max-examples", "14"]
    options += ["--exclude-name", "DELETE /buckets", "--exclude-name", "DELETE /buckets/{bucket_id}/collections"]
    return Tuning(service.spec, given(bucket_id="given", collection_id="given"), options)


def tune_for_prefect(service):
    """A version of the API that the server accepts, a work pool, a flow, and a deployment and a run of that flow."""
    service.call("POST", "/work_pools/", {"name": "given", "type": "process"})
    flow = service.call("POST", "/flows/", {"name": "given"})["id"]
    values = {"path.work_pool_name": "given", "body.flow_id": flow, "x-prefect-api-version": "0.8.4"}
    settings = given(**values)
    for kind in ("deployments", "flow_runs"):
        made = service.call("POST", f"/{kind}/", {"name": "given", "flow_id": flow})["id"]
        settings += f'[[operations]]\ninclude-path-regex = "^/{kind}/"\nexclude-method = "DELETE"\n'
        settings += f'parameters = {{ "path.id" = "{made}" }}\n'
    return Tuning(service.spec, settings, [*ONLY_SERVER_ERRORS, "--max-examples", "10"])


REPOSITORY_PARTS = [
    *("", "/issues", "/issues/{index}", "/issues/{index}/comments", "/issues/{index}/labels", "/labels"),
    *("/labels/{id}", "/milestones", "/milestones/{id}", "/branches", "/branches/{branch}", "/contents/{filepath}"),
    *("/releases", "/releases/{id}", "/topics/{topic}"),
]
GITEA = ["/user/repos", "/orgs", "/orgs/{org}", *("/repos/{owner}/{repo}" + part for part in REPOSITORY_PARTS)]
# Prefect's automations, blocks and collections can make it call other hosts, so they stay out.
PREFECT = [
    *(
        f"/{name}/{end}"
        for name in ("flows", "flow_runs", "deployments", "variables", "artifacts")
        for end in ("", "{id}")
    ),
    *("/deployments/{id}/schedules*", "/v2/concurrency_limits/", "/v2/concurrency_limits/{id_or_name}"),
    *("/work_pools/", "/work_pools/{name}", "/work_pools/*/queues", "/work_pools/*/queues/{name}"),
]
SUBJECTS = {
    "gitea": Subject(Gitea, "gitea 1.25.5 from conda-forge", logs.gitea, GITEA, tune_for_gitea),
    "kinto": Subject(Kinto, "kinto from PyPI", logs.kinto, ["/buckets*"], tune_for_kinto),
    "prefect": Subject(Prefect, "prefect from PyPI", logs.prefect, PREFECT, tune_for_prefect),
}
