"""A fresh Kinto (Pyramid, on waitress) on loopback, with the storage in memory that its quick start uses."""

import base64

from openapi.services.real import RealService

SETTINGS = """\
[server:main]
use = egg:waitress#main
host = 127.0.0.1
port = {port}
[app:main]
use = egg:kinto
kinto.includes = kinto.plugins.accounts
kinto.storage_backend = kinto.core.storage.memory
kinto.cache_backend = kinto.core.cache.memory
kinto.permission_backend = kinto.core.permission.memory
kinto.userid_hmac_secret = only-for-this-server
multiauth.policies = account
multiauth.policy.account.use = kinto.plugins.accounts.AccountsPolicy
kinto.account_create_principals = system.Everyone
kinto.bucket_create_principals = system.Authenticated
[loggers]
keys = root
[handlers]
keys = console
[formatters]
keys = json
[logger_root]
level = INFO
handlers = console
[handler_console]
class = StreamHandler
args = (sys.stderr,)
formatter = json
[formatter_json]
class = kinto.core.JsonLogFormatter
"""
PASSWORD = "Secret-12345"
BUCKETS = ["a", "test"]
PARTS = ["", "/groups/test", "/collections/test", "/collections/test/records/a"]


class Kinto(RealService):
    base_path, spec_path = "/v1", "/v1/__api__"

    def start(self):
        settings = self.folder / "kinto.ini"
        settings.write_text(SETTINGS.format(port=self.port))
        self.launch("start", "--ini", settings, "--port", str(self.port))
        self.call("PUT", "/accounts/alice", {"data": {"password": PASSWORD}})
        self.tokens["alice"] = "Basic " + base64.b64encode(f"alice:{PASSWORD}".encode()).decode()

    def add_first_data(self):
        for bucket in BUCKETS:
            for part in PARTS:
                self.call("PUT", f"/buckets/{bucket}{part}", {"data": {"title": "test"}})

    def snapshot(self):
        lists = ["/groups", "/collections", "/collections/test/records"]
        paths = [f"/buckets/{bucket}{part}" for bucket in BUCKETS for part in PARTS + lists]
        return {path: self.read(path) for path in ["/accounts/alice", *paths]}
