"""Which findings are grouped. The messages are those of a real OpenStack."""

import pytest

from shaketable.methods.robustness.causes import origin_of
from shaketable.methods.robustness.events import Explained, Factors

CINDER = (
    "block-storage said HTTP 500: The server has either erred or is incapable of performing the requested operation."
)
NEUTRON = "network said HTTP 500: Request Failed: internal server error while processing your request."
KEYSTONE = "identity said HTTP 500: Internal Server Error Internal Server Error"
NOVA = (
    "compute said HTTP 500: Unexpected API Error. Please report this at http://bugs.launchpad.net/nova/ "
    "and attach the Nova API log if possible. <class '{}'>"
).format
HUNG_UP = "the connection was closed without a reply"


def failure(operation, detail, kind="internal-error", curl=None, arguments=None, **factors):
    case = Factors(operation, 0, **factors)
    return Explained(0, 0, "", case.depends_on, kind, operation, detail, case, arguments or {}, curl=curl)


def value(operation, detail, *labels, parameter="name", **more):
    return [failure(operation, detail, inputs={parameter: label}, **more) for label in labels]


def race(operation, detail, **more):
    return [failure(operation, detail, race=True, sessions=2, **more)]


def are_grouped(first, second):
    cause = origin_of(first).cause
    return cause is not None and cause == origin_of(second).cause


SAME = {
    "a character, with different apologies": (
        value("create_volume", CINDER, "lone surrogate", "four-byte"),
        value("create_subnet", NEUTRON, "four-byte"),
    ),
    "a character in two parameters": (
        value("log_in", KEYSTONE, "lone surrogate", parameter="user"),
        value("log_in", KEYSTONE, "lone surrogate", parameter="project"),
    ),
    "an error in two races": (race("reboot", NOVA("StateError")), race("resize", NOVA("StateError"), rival="stop")),
    "an error that echoes its value": (
        value("create", "Column overflow for aaaaa", "very long", arguments={"name": "aaaaa"}),
        value("rename", "Column overflow for bbbbb", "very long", arguments={"name": "bbbbb"}),
    ),
}
DIFFERENT = {
    "two characters": (value("a", CINDER, "lone surrogate", "four-byte"), value("b", CINDER, "lone surrogate")),
    "a character in the URL and in the body": (
        value("delete", CINDER, "lone surrogate", curl="curl http://host/a%ED%A0%80z"),
        value("create", CINDER, "lone surrogate", curl="curl http://host --data-raw 'a\\ud800z'"),
    ),
    "a character, with two errors": (
        value("a", NOVA("TypeError"), "four-byte"),
        value("b", NOVA("DBError"), "four-byte"),
    ),
    "a character, with two statuses": (value("a", "HTTP 500", "NUL"), value("b", "HTTP 502", "NUL")),
    "a character that is not needed": (value("a", CINDER, "four-byte"), value("b", CINDER, "four-byte", "empty")),
    "an apology for the same value": (value("a", NEUTRON, "null"), value("b", NEUTRON, "null")),
    "an apology in two races": (race("a", CINDER), race("b", CINDER)),
    "a broken connection in two races": (race("a", HUNG_UP), race("b", HUNG_UP)),
    "two errors in races": (race("a", NOVA("StateError")), race("b", NOVA("KeyError"))),
    "an error with two values": (value("a", NOVA("TypeError"), "null"), value("b", NOVA("TypeError"), "empty")),
    "an error with and without a race": (race("a", NOVA("KeyError")), [failure("b", NOVA("KeyError"))]),
    "two lenient operations": tuple(value(name, "name is odd", "NUL", kind="invalid-accepted") for name in "ab"),
}


@pytest.mark.parametrize("pair", SAME.values(), ids=SAME)
def test_findings_with_one_cause_are_grouped(pair):
    assert are_grouped(*pair)


@pytest.mark.parametrize("pair", DIFFERENT.values(), ids=DIFFERENT)
def test_findings_that_may_have_different_causes_stay_apart(pair):
    assert not are_grouped(*pair)
