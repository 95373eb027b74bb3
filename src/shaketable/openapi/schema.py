"""The keys of a campaign's `openapi:` section. The text under each key is what an editor shows."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from shaketable.config.fields import Duration, Section, Text, Texts
from shaketable.config.schema_auth import AuthSection
from shaketable.config.schema_login import SessionSteps
from shaketable.openapi.resources.overrides import ResourceSection


class ApiUserSection(Section):
    """The credentials of one user of the service."""

    headers: dict[str, Text] = {}
    """Headers for each request. All but the plain ones, such as Accept, are secrets."""
    auth: AuthSection | None = None
    session: SessionSteps = []
    """The steps that log the user in. The headers can use what they capture."""


class OpenApiSection(ApiUserSection):
    """An HTTP service that is described by its OpenAPI or Swagger file. Text alone stands for `spec`."""

    spec: Text
    """The path or the URL of the file."""
    url: Text | None = None
    """Where the service is. Without a path, it gets the spec's base path."""
    second_user: ApiUserSection | None = None
    """Another user, who must not be able to change the first one's objects."""
    include: Texts = []
    """Globs of the ids or paths of the operations to test. By default all that are safe."""
    exclude: Texts = []
    """Globs of the ids or paths of operations that are never called."""
    resources: dict[str, ResourceSection] = {}
    """Corrections to the inferred resources, by name."""
    values: dict[str, Any] = {}
    """Values for parameters and fields, by name."""
    log: Text | None = None
    """The service's log, by which errors are grouped. By default that of the service, if the run starts it."""
    timeout: Duration = 10.0
    """How long to wait for each reply."""
    verify: Text = "true"
    """Whether to verify the server's certificate, or the path of a CA file to verify it with."""
    cert: Text | None = None
    """A PEM file with the client's certificate, and with its key unless `key` is given."""
    key: Text | None = None
    """A PEM file with the private key of `cert`. It must have no passphrase."""

    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        return {"spec": value} if isinstance(value, str) else value


# The validator changes nothing. It only tells the JSON Schema that a spec alone is valid too.
OpenApiKey = Annotated[
    OpenApiSection, BeforeValidator(lambda value: value, json_schema_input_type=OpenApiSection | str)
]
