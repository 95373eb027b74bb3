"""A fresh Gitea on loopback, offline, with two users and some data: `with serving(need_program("gitea")) as gitea`."""

import os
import pwd

from openapi.services.real import RealService

SETTINGS = """\
RUN_USER = {user}
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
DISABLE_WEBHOOKS = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[repository]
DISABLE_MIGRATIONS = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[openid]
ENABLE_OPENID_SIGNIN = false
[log]
MODE = console
LEVEL = Info
[log.console]
COLORIZE = false
"""
SWITCHED_OFF = ["mirror", "federation", "actions", "mailer", "cron", "cron.update_checker"]
REPOSITORIES = ["alice/test", "a/a"]
PARTS = ["", "/issues?state=all", "/issues/1/comments", "/labels", "/milestones", "/branches", "/releases", "/topics"]


class Gitea(RealService):
    base_path, spec_path = "/api/v1", "/swagger.v1.json"

    def start(self):
        account = pwd.getpwuid(os.geteuid())
        if account.pw_uid == 0:  # Gitea refuses to run as root.
            account = pwd.getpwnam("nobody")
            self.launch_options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        self.launch_options["env"]["USER"] = account.pw_name
        settings = self.folder / "app.ini"
        switches = "".join(f"[{section}]\nENABLED = false\n" for section in SWITCHED_OFF)
        settings.write_text(SETTINGS.format(user=account.pw_name, port=self.port) + switches)
        for path in (self.folder, settings):
            os.chown(path, account.pw_uid, -1)
        place = ["--work-path", self.folder, "--config", settings]
        self.command(*place, "migrate")
        for user, rights in {"alice": ["--admin"], "bob": []}.items():
            identity = ["--username", user, "--email", f"{user}@example.com", "--password", "Secret-12345"]
            self.command(*place, "admin", "user", "create", *identity, *rights, "--must-change-password=false")
            token = self.command(*place, "admin", "user", "generate-access-token", "-u", user, "--scopes=all", "--raw")
            self.tokens[user] = f"token {token.split()[-1]}"
        self.launch(*place, "web")

    def add_first_data(self):
        self.call("POST", "/orgs", {"username": "a"})
        self.call("POST", "/user/repos", {"name": "test", "auto_init": True})
        self.call("POST", "/orgs/a/repos", {"name": "a", "auto_init": True})
        for name in REPOSITORIES:
            path = f"/repos/{name}"
            label = self.call("POST", f"{path}/labels", {"name": "test", "color": "#00aabb"})
            milestone = self.call("POST", f"{path}/milestones", {"title": "test"})
            self.call("POST", f"{path}/issues", {"title": "a", "labels": [label["id"]], "milestone": milestone["id"]})
            self.call("POST", f"{path}/issues/1/comments", {"body": "a"})
            self.call("PUT", f"{path}/topics/test")

    def snapshot(self):
        """What the API says of the data that was there from the start, by path."""
        paths = ["/user", "/orgs/a", *(f"/repos/{name}{part}" for name in REPOSITORIES for part in PARTS)]
        return {path: self.read(path) for path in paths}


serving = Gitea.serving
