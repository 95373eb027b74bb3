"""Recognises the calls whose names say that they do harm, whatever objects they are given."""

import re

from shaketable.openapi.resources.fields import body_of, fields_of
from shaketable.openapi.resources.names import is_plural, noun_of, words_of
from shaketable.openapi.resources.paths import SLOT, collection_of, owner_of, parsed
from shaketable.openapi.spec.api import ApiOperation

_CONTACTS = "It may make the server contact other hosts."
_ACTS = "Its name says that it acts, although its method is one that only reads."
_ACTING = {
    *("activate", "approve", "cancel", "cleanup", "clear", "create", "deactivate", "delete", "destroy", "disable"),
    *("drop", "enable", "execute", "flush", "halt", "invalidate", "kill", "pause", "prune", "purge", "quit", "reboot"),
    *("rebuild", "refresh", "regenerate", "reindex", "reload", "remove", "reset", "restart", "resume", "revoke"),
    *("rotate", "send", "shutdown", "start", "stop", "terminate", "trigger", "truncate", "unsubscribe", "wipe"),
    *("init", "initialize", "initialise", "populate", "seed", "erase", "recreate"),
}
# These act even before a plural, as in `clear-logs`. The others may then describe it, as in `start-times`.
_DESTROYING = {"clear", "delete", "destroy", "drop", "erase", "flush", "prune", "purge", "reset", "truncate", "wipe"}
# A verb that is written in one word with its object, as in `resetdb`, but not one with an ending, as in `enabled`.
_JOINED_VERB = re.compile(
    rf"(?:{'|'.join(sorted(_ACTING))})(?!(?:[lp]?(?:e?d|ing|e?rs?)|s|ups?|able|ations?|i?als?|iatives?|watch(?:es)?)$)\w"
)
_READING = {"get", "list", "read", "show", "find", "search", "check", "retrieve"}
_STREAMING = {"stream", "watch", "sse", "websocket", "ws", "tail", "attach", "exec", "portforward", "subscribe"}
_OUTBOUND = {"migrate", "migration", "mirror", "import", "invite", "invitation", "replicate", "send"}
_MULTIPLYING = {"create", "clone", "copy", "duplicate", "fork", "instantiate"}
_REMOTE = {"clone", "remote", "upstream", "feed", "import", "fetch", "download"}
_ADDRESSES = {"url", "uri", "addr", "address", "host", "endpoint"}
_LEAVING = ("logout", "log_out", "signout", "sign_out", "logoff")
_PASSWORDS = {"password", "passwd", "passphrase", "credential", "2fa", "mfa", "totp"}
_TOKENS = {"token", "session", "apikey", "jwt", "auth", "login"}
_REPLACING = {"revoke", "rotate", "refresh", "regenerate", "reset", "renew", "invalidate", "delete", "destroy", "clear"}
_CURRENT_USER = {"me", "self", "user", "account", "profile", "current", "current_user"}


def _last_words(operation: ApiOperation) -> set[str]:
    """The words of the segments that follow the last object in a path, or else of the one before that object."""
    shape = collection_of(parsed(operation.path).shape)
    return {word for segment in shape[len(owner_of(shape)) :] for word in segment.split("_")}


def hazard_of(operation: ApiOperation) -> str:
    """Why a call is dangerous even on the run's own objects. It is empty if nothing says so."""
    if "proxy" in parsed(operation.path).texts:
        return _CONTACTS
    if operation.is_safe:
        return _hazard_of_reading(operation)
    if operation.method == "DELETE":
        return ""
    if _last_words(operation) & _OUTBOUND or _needs_remote_address(operation):
        return _CONTACTS
    return ""


def _needs_remote_address(operation: ApiOperation) -> bool:
    """Whether it takes the address of something to fetch. An optional URL is only ever given a local one."""
    body = body_of(operation) or {}
    for name in fields_of(body):
        words = set(words_of(name))
        is_optional_url = bool(words & {"url", "uri"}) and name not in body.get("required", ())
        if words & _REMOTE and words & _ADDRESSES and not is_optional_url:
            return True
    return False


def _hazard_of_reading(operation: ApiOperation) -> str:
    path = parsed(operation.path)
    texts = [text for text, segment in zip(path.texts, path.shape, strict=True) if segment != SLOT]
    last = "".join(texts[-1:])
    title = words_of(operation.id)
    verbs = set() if is_plural(last) else {*words_of(last)[:1], *words_of(last)[-1:]}
    if _DESTROYING.intersection(words_of(last)[:1]) or any(map(_JOINED_VERB.match, words_of(last)[:1])):
        return _ACTS
    # Some generators end every id with the method.
    if not _READING.intersection(title[:-1] if title[-1:] == ("get",) else title):
        verbs.update(title[:1], words_of(operation.summary)[:1])
    if verbs & _ACTING:
        return _ACTS
    if verbs & _STREAMING or "watch" in texts:
        return "Its reply may be a stream that never ends."
    return ""


def hands_out_secret(operation: ApiOperation) -> bool:
    """Whether it reads one token, which a server often makes for the occasion."""
    last = "".join(parsed(operation.path).texts[-1:])
    return not operation.path.endswith("}") and words_of(last)[-1:] in (("token",), ("secret",), ("password",))


def is_webhook(operation: ApiOperation) -> bool:
    return bool(_last_words(operation) & {"hook", "webhook", "callback"})


def may_move(operation: ApiOperation) -> bool:
    """Whether it gives the object in its path another address."""
    return parsed(operation.path).shape[-1:] in (("rename",), ("transfer",), ("move",))


def may_multiply(operation: ApiOperation) -> bool:
    """Whether it makes another object from the one in its path."""
    return operation.method == "POST" and bool(_last_words(operation) & _MULTIPLYING)


def is_about_the_caller(operation: ApiOperation) -> bool:
    """Whether it concerns the current user although its path has some object, as `/shops/{id}/logout` does."""
    shape = parsed(operation.path).shape
    if _CURRENT_USER.union(_TOKENS).intersection(collection_of(owner_of(shape))[-1:]):
        return False
    return bool({"me", "self", *_LEAVING}.intersection(shape))


def touches_credentials(operation: ApiOperation) -> bool:
    """Whether it ends a session or changes a password or a token, if it is aimed at the current user."""
    shape = parsed(operation.path).shape
    text = "_".join((*shape, noun_of(operation.id))).replace("api_key", "apikey")
    words = set(text.split("_"))
    if any(f"_{phrase}_" in f"_{text}_" for phrase in _LEAVING):
        return True
    if operation.is_safe:
        return bool(words & (_TOKENS | _PASSWORDS) and words & _REPLACING)
    if words & _PASSWORDS or (words & _TOKENS and (operation.method != "POST" or words & _REPLACING)):
        return True
    is_current_user = bool(_CURRENT_USER.intersection(collection_of(shape)[-1:]))
    if operation.method == "DELETE":
        return is_current_user
    fields = [set(words_of(name)) for name in fields_of(body_of(operation))]
    passwords = [each for each in fields if each & _PASSWORDS]
    if any(each & {"new", "old", "current"} for each in passwords):
        return True
    is_signing_up = operation.method == "POST" and (shape[-1:] == ("user",) or is_plural(operation.path))
    return bool(passwords) and is_current_user and not is_signing_up
