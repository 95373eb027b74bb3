"""The tracker's routes. Its OpenAPI document and its validation both come from this table."""

import re
from dataclasses import dataclass, field


def text(longest, shortest=0, **more):
    return {"type": "string", "minLength": shortest, "maxLength": longest, **more}


def number(least, most, **more):
    return {"type": "integer", "minimum": least, "maximum": most, **more}


def record(required=(), **properties):
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    if required:
        schema["required"] = list(required)
    return schema


def complete(**properties):
    return record(properties, **properties)


def named(name):
    return {"$ref": f"#/components/schemas/{name}"}


def many(name):
    return {"type": "array", "items": named(name)}


ID, COUNT, FLAG, STRING = number(0, 2**31 - 1), {"type": "integer"}, {"type": "boolean"}, {"type": "string"}
TIME = {"type": "string", "format": "date-time"}
NAME = text(40, 1, pattern="^[A-Za-z0-9][A-Za-z0-9_-]*$")
TITLE = text(80, 1, pattern="[^ ]")
CURSOR = {"type": "string", "pattern": "^c[0-9]{1,10}$"}
PROJECT = {"description": text(200), "private": FLAG, "template": {"type": "string", "enum": ["basic", "kanban"]}}
TASK = {
    "title": TITLE,
    "body": text(2000),
    "priority": number(1, 5),
    "state": {"type": "string", "enum": ["open", "closed"]},
    "label_id": {**ID, "nullable": True},
    "details": record(note=text(100), tags={"type": "array", "maxItems": 5, "items": text(20, 1)}),
}
LABEL = {"name": TITLE, "color": {"type": "string", "pattern": "^#[0-9A-Fa-f]{6}$"}, "description": text(200)}
MILESTONE = {"title": TITLE, "description": text(200), "progress": number(0, 100)}
COUNTERS = dict.fromkeys(["task_count", "open_task_count", "label_count", "last_task_number", "views"], COUNT)
SCHEMAS = {
    "Error": complete(message=STRING),
    "User": complete(login=STRING),
    "NewPassword": complete(password=text(100, 1)),
    "NewProject": record(["name"], name=NAME, **PROJECT),
    "ProjectChange": record(**PROJECT),
    "Project": complete(id=ID, name=NAME, owner=STRING, **PROJECT, **COUNTERS, created_at=TIME, updated_at=TIME),
    "NewTask": record(["title"], **TASK),
    "TaskChange": record(**TASK),
    "Task": complete(id=ID, number=ID, **TASK, comment_count=COUNT, version=COUNT, updated_at=TIME),
    "NewComment": complete(text=text(500, 1)),
    "Comment": complete(id=ID, text=STRING, author=STRING, deleted=FLAG, deleted_at={**TIME, "nullable": True}),
    "CommentPage": complete(items=many("Comment"), next_cursor={**CURSOR, "nullable": True}),
    "NewLabel": record(["name"], **LABEL),
    "LabelChange": record(**LABEL),
    "Label": complete(id=ID, **LABEL),
    "NewMilestone": record(["project_id", "title"], project_id=ID, **MILESTONE),
    "MilestoneChange": record(**MILESTONE),
    "Milestone": complete(id=ID, project_id=ID, **MILESTONE),
    "MilestoneReply": complete(data=named("Milestone")),
    "MilestoneList": complete(data=many("Milestone"), total=COUNT),
    "VariableValue": complete(value=text(200)),
    "Variable": complete(key=NAME, value=STRING),
}
PATH_PARAMETERS = {"project": NAME, "number": ID, "comment_id": ID, "label_id": ID, "id": ID, "key": NAME}


@dataclass
class Route:
    method: str
    path: str
    id: str
    statuses: tuple = (204,)
    reply: dict | None = None
    body: str | None = None
    query: dict = field(default_factory=dict)
    conditional: bool = False

    @property
    def pattern(self):
        return re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", self.path))


def collection(name, path, key, listed, query, one=None, change=None, conditional=False):
    one, item, noun = named(one or name), f"{path}/{{{key}}}", name.lower()
    return [
        Route("GET", path, f"list_{noun}s", (200,), listed, query=query),
        Route("POST", path, f"create_{noun}", (201,), one, f"New{name}"),
        Route("GET", item, f"get_{noun}", (200,), one),
        Route("PATCH", item, f"update_{noun}", (200,), one, change or f"{name}Change", conditional=conditional),
        Route("DELETE", item, f"delete_{noun}", conditional=conditional),
    ]


LIMIT = number(1, 50, default=5)
PAGES = {"page": number(1, 10_000, default=1), "limit": LIMIT}
STATES = {"state": {"type": "string", "enum": ["open", "closed", "all"], "default": "open"}}
TASKS, VARIABLES = "/projects/{project}/tasks", "/projects/{project}/variables"
COMMENTS, CURSORS = TASKS + "/{number}/comments", {"cursor": CURSOR, "limit": LIMIT}
ROUTES = [
    *collection("Project", "/projects", "project", many("Project"), PAGES),
    *collection("Task", TASKS, "number", many("Task"), STATES, conditional=True),
    *collection("Comment", COMMENTS, "comment_id", named("CommentPage"), CURSORS, change="NewComment"),
    *collection("Label", "/projects/{project}/labels", "label_id", many("Label"), {}),
    *collection("Milestone", "/milestones", "id", named("MilestoneList"), {"project_id": ID}, one="MilestoneReply"),
    Route("GET", VARIABLES, "list_variables", (200,), many("Variable")),
    Route("PUT", VARIABLES + "/{key}", "put_variable", (200, 201), named("Variable"), "VariableValue"),
    Route("GET", VARIABLES + "/{key}", "get_variable", (200,), named("Variable")),
    Route("DELETE", VARIABLES + "/{key}", "delete_variable"),
    Route("GET", "/me", "get_me", (200,), named("User")),
    Route("DELETE", "/projects", "delete_all_projects"),
    Route("POST", "/admin/reset", "reset"),
    Route("PUT", "/me/password", "change_password", body="NewPassword"),
    Route("POST", "/logout", "logout"),
]
DANGEROUS = ("delete_all_projects", "reset", "change_password", "logout")


def as_json(schema):
    return {"application/json": {"schema": schema}}


def operation(route):
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": PATH_PARAMETERS[name]}
        for name in route.pattern.groupindex
    ]
    parameters += [{"name": name, "in": "query", "schema": schema} for name, schema in route.query.items()]
    if route.conditional:
        parameters.append({"name": "If-Match", "in": "header", "schema": STRING})
    success = {"description": "Done"}
    if route.reply:
        success["content"] = as_json(route.reply)
    if route.reply == named("Task"):
        success["headers"] = {"ETag": {"schema": STRING}}
    responses = {str(status): success for status in route.statuses}
    responses["4XX"] = {"description": "Refused", "content": as_json(named("Error"))}
    described = {"operationId": route.id, "parameters": parameters, "responses": responses}
    if route.body:
        described["requestBody"] = {"required": True, "content": as_json(named(route.body))}
    return described


def document(url="/"):
    paths = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.method.lower()] = operation(route)
    return {
        "openapi": "3.0.3",
        "info": {"title": "Tracker", "version": "1"},
        "servers": [{"url": url}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": SCHEMAS, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}


def problems(value, schema, where):
    """Yield each way in which a value breaks a schema, as its place and the keyword."""
    if value is None and schema.get("nullable"):
        return
    if type(value) is not TYPES[schema["type"]]:
        yield where, "type"
    elif value not in schema.get("enum", [value]):
        yield where, "enum"
    elif isinstance(value, str):
        if len(value) < schema.get("minLength", 0):
            yield where, "minLength"
        if len(value) > schema.get("maxLength", len(value)):
            yield where, "maxLength"
        # Python's $ would let a final line break through.
        if not re.search(schema.get("pattern", "").replace("$", r"\Z"), value):
            yield where, "pattern"
    elif isinstance(value, list):
        if len(value) > schema["maxItems"]:
            yield where, "maxItems"
        for item in value:
            yield from problems(item, schema["items"], where)
    elif isinstance(value, dict):
        yield from ((f"{where}.{name}", "required") for name in schema.get("required", ()) if name not in value)
        for name, item in value.items():
            if name in schema["properties"]:
                yield from problems(item, schema["properties"][name], f"{where}.{name}")
            else:
                yield where, "additionalProperties"
    elif value < schema.get("minimum", value):
        yield where, "minimum"
    elif value > schema.get("maximum", value):
        yield where, "maximum"
