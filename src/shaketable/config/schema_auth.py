"""The keys of `auth:`, at the top of a campaign or in one HTTP request."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from shaketable.config.fields import Duration, Section, Text, Texts, word


class BasicSection(Section):
    """HTTP Basic authentication."""

    user: Text
    password: Text = ""


class ApiKeySection(Section):
    """An API key, and the name of the header, the query field or the cookie that carries it."""

    value: Text
    header: Text | None = None
    query: Text | None = None
    cookie: Text | None = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        self.one_of("header", "query", "cookie")
        return self


class OAuth2Section(Section):
    """OAuth2's client credentials grant."""

    token_url: Text
    client_id: Text
    client_secret: Text
    scope: Text | None = None
    """The scopes to ask for, with spaces between them."""
    audience: Text | None = None
    credentials_in: Annotated[Literal["header", "body"], word("header", "body")] = "header"
    """Where the request for a token carries the client's id and secret."""
    verify: Text = "true"
    """Whether to verify the certificate of `token_url`, or the path of a CA file to verify it with."""
    renew_every: Duration | None = None
    """How often to get a new token, if its reply does not say when it expires."""


class AuthSection(Section):
    """The credentials of HTTP requests. It has exactly one of its keys."""

    basic: BasicSection | None = None
    bearer: Text | None = None
    """A token for the header `Authorization: Bearer TOKEN`."""
    api_key: ApiKeySection | None = None
    oauth2: OAuth2Section | None = None

    @model_validator(mode="after")
    def _one_scheme(self) -> Self:
        self.one_of("basic", "bearer", "api_key", "oauth2")
        return self


class CampaignAuthSection(AuthSection):
    """The credentials of all the HTTP requests to some origins."""

    origins: Texts = []
    """Where the credentials may go, such as https://shop.example. By default, the one origin of the operations."""


def _auth_or_none(value: Any, info: Any) -> Any:
    if isinstance(value, str) and value.lower() == "none":
        return "none"
    return AuthSection.model_validate(value, context=info.context)


RequestAuth = Annotated[AuthSection | Literal["none"], BeforeValidator(_auth_or_none)]
