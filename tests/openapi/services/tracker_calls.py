"""What each of the tracker's operations does, and the defects that can be planted in them.

A call holds the service's one lock throughout. Only a planted race lets go of it.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime

DEFECTS = {
    "nul_in_nested_field": "A NUL in a task's details.note gives a 500.",
    "shared_site": "Text beyond Latin-1 in the description of a project, a label or a milestone gives one 500.",
    "deleted_label": "A task that refers to a deleted label gives a 500.",
    "name_reuse": "A project with the name of a deleted one gives a 500.",
    "not_listed": "A new label is missing from the list.",
    "update_reverts": "A milestone's update lasts for one read, and is then undone.",
    "deleted_readable": "A deleted variable can still be read.",
    "child_outlives_parent": "The comments of a deleted task can still be read.",
    "partial_update": "A refused update of a task applies its valid fields.",
    "foreign_delete": "Any user can delete a milestone.",
    "out_of_range": "A task's priority may be out of range.",
    "race_unique_name": "Two projects of one name are both made.",
    "race_if_match": "Two updates of a task with one If-Match both win.",
    "race_double_delete": "Two deletes of a task both win, and both lower the project's counters.",
    "race_lost_update": "An update of a label undoes a concurrent update of another field.",
    "race_orphan": "A milestone that is made during its project's delete stays.",
    "race_counter": "Concurrent creates of tasks lose a count of the project's task_count.",
    "hang": "A comment whose text is too long is never answered.",
    "crash": "A variable whose value is too long ends the service.",
}


class Refusal(Exception):
    def __init__(self, status, message, **headers):
        self.status, self.message, self.headers = status, message, headers


@dataclass
class Data:
    projects: dict = field(default_factory=dict)
    milestones: dict = field(default_factory=dict)
    next_ids: dict = field(default_factory=dict)
    deleted_names: set = field(default_factory=set)

    def new_id(self, kind):
        self.next_ids[kind] = self.next_ids.get(kind, -1) + 1
        return self.next_ids[kind]


def now():
    return datetime.now(UTC).isoformat()


def shown(row):
    """A row's fields without those that start with an underscore, which hold its children and its bookkeeping."""
    return {name: value for name, value in row.items() if not name.startswith("_")}


def found(rows, key):
    if key not in rows:
        raise Refusal(404, "There is no such object.")
    return rows[key]


def normalised(fields):
    cleaned = dict(fields)
    for name in fields.keys() & {"title", "name"}:
        cleaned[name] = fields[name].strip(" ")
    if "color" in fields:
        cleaned["color"] = fields["color"].lower()
    return cleaned


class Call:
    """One valid request. Each operation is the method of its name, and returns the body of the reply."""

    def __init__(self, service, data, user, path=None, query=None, body=None, if_match=None, writes=True):
        self.service, self.defects, self.data, self.user = service, service.defects, data, user
        self.path, self.query, self.body, self.if_match = path, query, normalised(body or {}), if_match
        self.writes, self.status, self.headers = writes, None, {}

    def may_see(self, project):
        return project["owner"] == self.user or not project["private"]

    def permitted(self, project):
        if not self.may_see(project):
            raise Refusal(404, "There is no such object.")
        if self.writes and project["owner"] != self.user:
            raise Refusal(403, "Only the owner may change a project.")
        return project

    def index_description(self):
        if "shared_site" in self.defects:
            self.body.get("description", "").encode("latin-1")

    # Projects

    def project(self):
        return self.permitted(found(self.data.projects, self.path["project"].lower()))

    def project_reply(self, project):
        return {**shown(project), "views": self.service.views[project["id"]]}

    def count(self, project, **changes):
        for name, change in changes.items():
            project[name] += change
        project["updated_at"] = now()

    def list_projects(self):
        page, limit = self.query["page"], self.query["limit"]
        visible = [project for project in self.data.projects.values() if self.may_see(project)]
        if page * limit < len(visible):
            self.headers["Link"] = f'<{self.service.url}/projects?page={page + 1}&limit={limit}>; rel="next"'
        return [self.project_reply(project) for project in visible[(page - 1) * limit : page * limit]]

    def create_project(self):
        name = self.body["name"].lower()
        if name in self.data.projects:
            raise Refusal(409, "The name is taken.")
        if "name_reuse" in self.defects and name in self.data.deleted_names:
            raise FileExistsError(f"the folder of {name} exists")
        self.index_description()
        self.service.window("race_unique_name")
        project = {"id": self.data.new_id("project"), "description": "", "private": True, "template": "basic"}
        project |= self.body | {"name": name, "owner": self.user, "created_at": now(), "updated_at": now()}
        project |= dict.fromkeys(["task_count", "open_task_count", "label_count", "last_task_number"], 0)
        project |= {kind: {} for kind in ("_tasks", "_labels", "_old_labels", "_variables", "_old_variables")}
        self.data.projects[name] = project
        return self.project_reply(project)

    def get_project(self):
        project = self.project()
        self.service.views[project["id"]] += 1
        return self.project_reply(project)

    def update_project(self):
        project = self.project()
        self.index_description()
        self.body.pop("template", None)
        project.update(self.body, updated_at=now())
        return self.project_reply(project)

    def delete_project(self):
        self.remove_project(self.project())

    def remove_project(self, project):
        del self.data.projects[project["name"]]
        self.data.deleted_names.add(project["name"])
        for milestone in list(self.data.milestones.values()):
            if milestone["project_id"] == project["id"]:
                del self.data.milestones[milestone["id"]]

    # Tasks. A deleted one answers 410.

    def task(self):
        project = self.project()
        task = found(project["_tasks"], self.path["number"])
        if task["_deleted"]:
            raise Refusal(410, "The task was deleted.")
        if self.if_match not in (None, "*", f'"{task["version"]}"'):
            raise Refusal(412, "The task has changed.")
        return project, task

    def task_reply(self, task):
        self.headers["ETag"] = f'"{task["version"]}"'
        return shown(task)

    def check_task(self, project):
        label = self.body.get("label_id")
        if "deleted_label" in self.defects and label in project["_old_labels"]:
            raise LookupError(f"label {label} has no row")
        if label is not None and label not in project["_labels"]:
            raise Refusal(409, "The project has no such label.")
        if "nul_in_nested_field" in self.defects and "\0" in self.body.get("details", {}).get("note", ""):
            raise ValueError("a string cannot hold NUL")

    def change_task(self, task, **fields):
        task.update(fields, version=task["version"] + 1, updated_at=now())

    def list_tasks(self):
        tasks = [task for task in self.project()["_tasks"].values() if not task["_deleted"]]
        return [shown(task) for task in tasks if self.query["state"] in ("all", task["state"])]

    def create_task(self):
        project = self.project()
        self.check_task(project)
        before = project["task_count"]
        self.service.window("race_counter")
        project["task_count"] = before + 1
        task = {"body": "", "priority": 3, "state": "open", "label_id": None, "details": {}} | self.body
        self.count(project, last_task_number=1, open_task_count=task["state"] == "open")
        task |= {"id": self.data.new_id("task"), "number": project["last_task_number"], "comment_count": 0}
        task |= {"version": 1, "updated_at": now(), "_deleted": False, "_comments": {}}
        project["_tasks"][task["number"]] = task
        return self.task_reply(task)

    def get_task(self):
        return self.task_reply(self.task()[1])

    def update_task(self):
        project, task = self.task()
        self.check_task(project)
        if self.if_match:
            self.service.window("race_if_match")
        was_open = task["state"] == "open"
        self.change_task(task, **self.body)
        self.count(project, open_task_count=(task["state"] == "open") - was_open)
        return self.task_reply(task)

    def delete_task(self):
        project, task = self.task()
        self.service.window("race_double_delete")
        task["_deleted"] = True
        self.count(project, task_count=-1, open_task_count=-(task["state"] == "open"))

    # Comments. A deleted one can still be read, and says that it is deleted.

    def commented_task(self):
        task = found(self.project()["_tasks"], self.path["number"])
        if task["_deleted"] and (self.writes or "child_outlives_parent" not in self.defects):
            raise Refusal(404, "There is no such object.")
        return task

    def comment(self):
        comment = found(self.commented_task()["_comments"], self.path["comment_id"])
        if comment["deleted"] and self.writes:
            raise Refusal(404, "The comment was deleted.")
        return comment

    def list_comments(self):
        first, limit = int(self.query.get("cursor", "c0")[1:]), self.query["limit"]
        comments = self.commented_task()["_comments"].values()
        rest = [shown(comment) for comment in comments if comment["id"] >= first and not comment["deleted"]]
        return {"items": rest[:limit], "next_cursor": f"c{rest[limit]['id']}" if rest[limit:] else None}

    def create_comment(self):
        task = self.commented_task()
        comment = self.body | {"id": self.data.new_id("comment"), "author": self.user}
        comment |= {"deleted": False, "deleted_at": None}
        task["_comments"][comment["id"]] = comment
        self.change_task(task, comment_count=task["comment_count"] + 1)
        return shown(comment)

    def get_comment(self):
        return shown(self.comment())

    def update_comment(self):
        self.comment().update(self.body)
        return self.get_comment()

    def delete_comment(self):
        self.comment().update(deleted=True, deleted_at=now())
        task = self.commented_task()
        self.change_task(task, comment_count=task["comment_count"] - 1)

    # Labels. Their names need not be unique, and their delete is idempotent.

    def list_labels(self):
        return [shown(label) for label in self.project()["_labels"].values() if label["_listed"]]

    def create_label(self):
        project = self.project()
        self.index_description()
        label = {"id": self.data.new_id("label"), "color": "#cccccc", "description": ""} | self.body
        project["_labels"][label["id"]] = label | {"_listed": "not_listed" not in self.defects}
        self.count(project, label_count=1)
        return label

    def label(self):
        return found(self.project()["_labels"], self.path["label_id"])

    def get_label(self):
        return shown(self.label())

    def update_label(self):
        label = self.label()
        self.index_description()
        changed = label | self.body
        self.service.window("race_lost_update")
        label.update(changed)
        return shown(label)

    def delete_label(self):
        project, label = self.project(), self.path["label_id"]
        if label not in project["_labels"]:
            return
        project["_old_labels"][label] = project["_labels"].pop(label)
        self.count(project, label_count=-1)
        for task in project["_tasks"].values():
            if task["label_id"] == label:
                self.change_task(task, label_id=None)

    # Milestones

    def milestone(self):
        milestone = found(self.data.milestones, self.path["id"])
        self.permitted(milestone["_project"])
        return milestone

    def list_milestones(self):
        wanted = self.query.get("project_id")
        visible = [row for row in self.data.milestones.values() if self.may_see(row["_project"])]
        rows = [shown(row) for row in visible if wanted in (None, row["project_id"])]
        return {"data": rows, "total": len(rows)}

    def create_milestone(self):
        projects = {project["id"]: project for project in self.data.projects.values()}
        project = self.permitted(found(projects, self.body["project_id"]))
        self.index_description()
        self.service.window("race_orphan")
        milestone = {"id": self.data.new_id("milestone"), "description": "", "progress": 0} | self.body
        self.data.milestones[milestone["id"]] = milestone | {"_project": project}
        return {"data": milestone}

    def get_milestone(self):
        milestone = self.milestone()
        reply = {"data": shown(milestone)}
        milestone.update(milestone.pop("_before", {}))
        return reply

    def update_milestone(self):
        milestone = self.milestone()
        self.index_description()
        if "update_reverts" in self.defects:
            milestone["_before"] = shown(milestone)
        milestone.update(self.body)
        return {"data": shown(milestone)}

    def delete_milestone(self):
        if "foreign_delete" not in self.defects:
            self.milestone()
        found(self.data.milestones, self.path["id"])
        del self.data.milestones[self.path["id"]]

    # Variables

    def list_variables(self):
        return list(self.project()["_variables"].values())

    def put_variable(self):
        variables, key = self.project()["_variables"], self.path["key"]
        self.status = 200 if key in variables else 201
        variables[key] = {"key": key} | self.body
        return variables[key]

    def get_variable(self):
        project = self.project()
        if "deleted_readable" in self.defects:
            return found(project["_old_variables"] | project["_variables"], self.path["key"])
        return found(project["_variables"], self.path["key"])

    def delete_variable(self):
        project, key = self.project(), self.path["key"]
        project["_old_variables"][key] = found(project["_variables"], key)
        del project["_variables"][key]

    # The user, and the calls that a careful tester leaves out

    def get_me(self):
        return {"login": self.user}

    def delete_all_projects(self):
        for project in list(self.data.projects.values()):
            if project["owner"] == self.user:
                self.remove_project(project)

    def reset(self):
        self.data.projects.clear()
        self.data.milestones.clear()

    def logout(self):
        self.service.revoked.add(self.user)

    change_password = logout
