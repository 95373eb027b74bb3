"""Builds an Api from a few lines, for the tests of inference."""

import re

from shaketable.openapi.resources.inference import infer_resources
from shaketable.openapi.resources.overrides import ResourceSection
from shaketable.openapi.spec.api import ApiBody, ApiOperation, ApiParameter, ApiSpec

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def many(items):
    return {"type": "array", "items": items}


def call(line, body=None, reply=None, *, status="200", keys=TEXT, query=(), links=()):
    """`line` has a method, a path and an id. Without an id, the whole line is the id."""
    method, path, *name = line.split()
    parameters = [ApiParameter(each, "path", keys, True) for each in re.findall(r"\{(.*?)\}", path)]
    parameters += [ApiParameter(each, "query", schema) for each, schema in dict(query).items()]
    sent = ApiBody("application/json", body) if body is not None else None
    return ApiOperation("".join(name) or line, method, path, tuple(parameters), sent, reply, (status,), tuple(links))


def api_of(*calls):
    operations = [call(each) if isinstance(each, str) else each for each in calls]
    return ApiSpec("Sketch", {each.id: each for each in operations})


def infer(*calls, overrides=(), **options):
    sections = {name: ResourceSection.model_validate(keys) for name, keys in dict(overrides).items()}
    return infer_resources(api_of(*calls), overrides=sections, **options)


def bound(graph, operation):
    return {name: f"{each.resource.name}.{each.key}" for name, each in graph.bindings[operation].items()}


def sources(graph, name, key):
    return [".".join(map(str, (each.place, *each.pointer))) for each in graph.resources[name].id_sources[key]]


def referred(graph, operation):
    return {".".join(each.pointer): each.resource.name for each in graph.references[operation]}


PERSON = record(id=NUMBER, login=TEXT)
SHELF = record(id=NUMBER, name=TEXT, owner=PERSON, size=NUMBER)
BOOK = record(id=NUMBER, number=NUMBER, title=TEXT)
NOTE = record(id=NUMBER, text=TEXT)
NEW_SHELF = record(["name"], name=TEXT)
S = "/shelves/{owner}/{shelf}"
LIBRARY = (
    call("POST /clubs/{club}/shelves addClubShelf", NEW_SHELF, SHELF),
    call("POST /me/shelves addShelf", NEW_SHELF, SHELF),
    call("GET /me/shelves listShelves", reply=many(SHELF)),
    call(f"GET {S} getShelf", reply=SHELF),
    call(f"PATCH {S} editShelf", NEW_SHELF, SHELF),
    f"DELETE {S} dropShelf",
    call(f"POST {S}/copy copyShelf", NEW_SHELF, SHELF),
    call(f"POST {S}/transfer giveShelf", record(to=TEXT), SHELF),
    call(f"POST {S}/books addBook", record(title=TEXT, labels=many(NUMBER), assignee=TEXT, spot=NUMBER), BOOK),
    call(f"GET {S}/books listBooks", reply=many(BOOK), query={"labels": TEXT, "page": NUMBER}),
    call(f"GET {S}/books/{{index}} getBook", reply=BOOK, keys=NUMBER),
    f"DELETE {S}/books/{{index}} dropBook",
    call(f"POST {S}/books/{{n}}/notes addNote", record(text=TEXT), NOTE),
    call(f"GET {S}/books/notes/{{id}} getNote", reply=NOTE),
    call(f"POST {S}/books/{{index}}/labels stickLabels", record(labels=many(NUMBER)), many(NOTE)),
    f"DELETE {S}/books/{{index}}/labels/{{id}} peelLabel",
    call(f"POST {S}/labels addLabel", record(name=TEXT), record(id=NUMBER, name=TEXT)),
    f"DELETE {S}/labels/{{id}} dropLabel",
    call("POST /clubs addClub", record(["username"], username=TEXT), record(id=NUMBER, name=TEXT)),
    "DELETE /clubs/{club} dropClub",
    call("POST /clubs/{club}/labels addClubLabel", record(name=TEXT), record(id=NUMBER, name=TEXT)),
    "DELETE /clubs/{club}/labels/{id} dropClubLabel",
    "PUT /clubs/{club}/members/{username} join",
    call("POST /admin/users addUser", record(username=TEXT, password=TEXT), PERSON),
    "DELETE /admin/users/{username} dropUser",
    call("GET /users/{username} getUser", reply=PERSON),
    "PUT /me/starred/{owner}/{shelf} star",
)
