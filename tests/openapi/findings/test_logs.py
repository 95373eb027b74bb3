"""The error's site is found in the usual formats of log."""

import asyncio
import json
import logging
import traceback

import pytest

from shaketable.openapi.findings import service_log
from shaketable.openapi.findings.logged_errors import error_in
from shaketable.openapi.findings.service_log import ServiceLog

GO_PANIC = """\
2030/01/01 10:00:00 http: panic serving 127.0.0.1:4000: runtime error: index out of range [1] with length 1
goroutine 7 [running]:
shop/web.Recover.func1()
\t/src/shop/web/guard.go:20 +0xbe
panic({0x95aec0?, 0xe30fc0?})
\t/usr/local/go/src/runtime/panic.go:785 +0x132
example.org/parse.Pair(...)
\t/go/pkg/mod/example.org/parse@v1.2.0/pair.go:9
shop/orders.Create(0xc000294330)
\t/src/shop/orders/create.go:96 +0x343
net/http.HandlerFunc.ServeHTTP(0x0?)
\t/usr/local/go/src/net/http/server.go:2109 +0x2f
"""
JAVA = """\
2030-01-01 10:00:00 ERROR 1 --- [exec-1] o.a.c.c.C : Request failed
java.lang.IllegalStateException: no order
\tat com.example.Shop.order(Shop.java:3) ~[classes/:na]
\tat org.springframework.web.Servlet.service(Servlet.java:9)
Caused by: java.lang.NumberFormatException: For input string: "x"
\tat java.base/java.lang.Integer.parseInt(Integer.java:668)
\tat com.example.Shop.count(Shop.java:2)
\t... 2 more
"""
NODE = """\
TypeError: Cannot read properties of undefined (reading 'trim')
    at Array.map (<anonymous>)
    at clean (/srv/shop/node_modules/tidy/index.js:4:1)
    at async title (/srv/shop/app.js:2:34)
    at next (/srv/shop/node_modules/router/lib/route.js:163:13)
"""
INSTALLED_PYTHON = """\
  + Exception Group Traceback (most recent call last):
  |   File "/env/lib/python3.12/site-packages/shop/server.py", line 5, in guard
  |     await call_next(request)
  | ExceptionGroup: unhandled errors in a TaskGroup (1 sub-exception)
  +-+---------------- 1 ----------------
    | Traceback (most recent call last):
    |   File "/env/lib/python3.12/site-packages/shop/orders.py", line 40, in create
    |     session.commit()
    |   File "/env/lib/python3.12/site-packages/sqlalchemy/orm/session.py", line 900, in commit
    |     raise error
    | sqlalchemy.exc.IntegrityError: UNIQUE constraint failed
"""
PHP = """\
PHP Fatal error:  Uncaught TypeError: bad count in /www/vendor/acme/Sum.php:8
Stack trace:
#0 [internal function]: Acme\\Sum->add()
#1 /www/app/Cart.php(21): array_map()
#2 {main}
"""
# The framework refuses a request, and then fails to write its refusal.
FRAMEWORK = """\
Traceback (most recent call last):
  File "/env/site-packages/shop/middleware.py", line 7, in timed
  File "/env/site-packages/fastapi/routing.py", line 70, in app
fastapi.exceptions.RequestValidationError: 1 validation error:
  File "/env/site-packages/shop/orders.py", line 25, in create

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "/env/site-packages/shop/middleware.py", line 7, in timed
  File "/env/site-packages/starlette/routing.py", line 30, in handle
  File "/env/site-packages/starlette/responses.py", line 20, in render
UnicodeEncodeError: surrogates not allowed
"""
RUST_LOG = """\
  2030-01-01T10:00:00Z  INFO  a request
    at src/server.rs:26

  2030-01-01T10:00:00Z ERROR  the disk is full
    at src/store.rs:117
"""
SITES = {
    "in a framework": (FRAMEWORK, "starlette/responses.py:20 UnicodeEncodeError"),
    "past a wrapper": (FRAMEWORK.replace("middleware", "timing"), "starlette/responses.py:20 UnicodeEncodeError"),
    "in a middleware": (FRAMEWORK.replace("routing", "requests"), "shop/middleware.py:7 UnicodeEncodeError"),
    "rust's logger": (RUST_LOG, "src/store.rs:117"),
    "rust's backtrace": (f"{RUST_LOG}   4: shop::add\n       at ./src/cart.rs:8:5", "src/cart.rs:8 panic"),
    "go": (GO_PANIC, "shop/orders/create.go:96 panic"),
    "go under a prefix": (GO_PANIC.replace("\n", "\nweb-1 | ").replace("\t", "    "), "shop/orders/create.go:96 panic"),
    "java": (JAVA, "com.example.Shop.count:2 NumberFormatException"),
    "node": (NODE, "srv/shop/app.js:2 TypeError"),
    "node with CRLF": (NODE.replace("\n", "\r\n"), "srv/shop/app.js:2 TypeError"),
    "installed python": (INSTALLED_PYTHON, "shop/orders.py:40 IntegrityError"),
    "php": (PHP, "www/app/Cart.php:21 TypeError"),
    "php on one line": (PHP.replace("\n", "\\n"), "www/app/Cart.php:21 TypeError"),
    "ruby": ("shop.rb:2:in `Integer': bad value (ArgumentError)\n\tfrom shop.rb:4:in `n'", "shop.rb:2 ArgumentError"),
    "rails": (
        "NoMethodError (undefined method):\n\napp/models/cart.rb:7:in 'add'",
        "app/models/cart.rb:7 NoMethodError",
    ),
    "rust": ("thread 'main' (12) panicked at src/shop.rs:2:11:\ncalled `unwrap()` on None", "src/shop.rs:2 panic"),
    "a line": ("a.go:1:Load() [I] ok\n\x1b[36mapi/tag.go:217:NewTag()\x1b[0m [E] no git", "api/tag.go:217 NewTag"),
    "logfmt": ('ts=1 level=error caller=store/db.go:12 msg="no row"', "store/db.go:12"),
    "json": ('{"level":"error","caller":"store/db.go:12","msg":"no row"}', "store/db.go:12"),
    "json with a source": ('{"level":"ERROR","source":{"file":"/db.go","line":3},"msg":"x"}', "db.go:3"),
    "json with a trace": (json.dumps({"level": 50, "err": {"stack": NODE}}), "srv/shop/app.js:2 TypeError"),
    "a race": (f"GET /a 200\nERROR no site here\n{NODE}GET /b 200\n{JAVA}", "srv/shop/app.js:2 TypeError"),
}


@pytest.mark.parametrize("name", SITES)
def test_the_site_is_the_innermost_place_in_the_services_own_code(name):
    text, site = SITES[name]
    assert error_in(text).site == site


@pytest.mark.parametrize(
    "text",
    [
        "",
        "web.go:1:Serve() [I] completed POST /a, 500 Internal Server Error @ api/tag.go:160",
        '{"level":"info","caller":"a.go:1","msg":"ERROR"}',
        "{" + "[" * 100_000,
        " at (" * 100_000,
    ],
    ids=range(5),
)
def test_other_lines_are_no_error(text):
    assert error_in(text) is None


def test_a_chain_of_exceptions_is_put_at_its_root_in_own_code():
    try:
        try:
            json.loads("{")
        except ValueError as error:
            line = error.__traceback__.tb_lineno
            raise RuntimeError("wrapped") from error
    except RuntimeError:
        text = traceback.format_exc()
    assert error_in(text).site == f"openapi/findings/test_logs.py:{line} JSONDecodeError"


def test_two_defects_of_a_flask_service_have_two_sites(tmp_path):
    flask = pytest.importorskip("flask")
    app, log = flask.Flask("shop"), ServiceLog(tmp_path / "log")
    handler = logging.FileHandler(tmp_path / "log")
    app.logger.addHandler(handler)

    def count(text):
        return str(int(text))

    app.add_url_rule("/a/<text>", "a", count)
    app.add_url_rule("/b/<text>", "b", lambda text: count(text))
    app.add_url_rule("/c/<text>", "c", lambda text: {}[text])
    sites = []
    for path in ("/a/x", "/b/y", "/c/z"):
        mark = log.mark()
        assert app.test_client().get(path).status_code == 500
        sites.append(asyncio.run(log.error_since(mark)).site)
    handler.close()
    assert sites[0] == sites[1] != sites[2]
    assert [site.split()[1] for site in sites] == ["ValueError", "ValueError", "KeyError"]


@pytest.mark.parametrize("change", ["lags", "renamed before", "renamed after", "truncated", "created"])
def test_the_log_may_lag_or_be_rotated(tmp_path, monkeypatch, change):
    monkeypatch.setattr(service_log, "_WAIT_S", 20)
    path = tmp_path / "app.log"
    if change != "created":
        path.write_text(JAVA * 3)
    log = ServiceLog(path)
    mark = log.mark()

    def write():
        if change == "renamed before":
            path.rename(tmp_path / "app.log.1")
        with path.open("w" if change == "truncated" else "a") as file:
            file.write(NODE)
        if change == "renamed after":
            path.rename(tmp_path / "app.log.1")
            path.touch()

    async def read():
        asyncio.get_running_loop().call_later(0.03, write)
        return await log.error_since(mark)

    assert asyncio.run(read()).site == "srv/shop/app.js:2 TypeError"


def test_an_error_before_the_mark_does_not_count(tmp_path, monkeypatch):
    monkeypatch.setattr(service_log, "_WAIT_S", 0.05)
    (tmp_path / "log").write_text(NODE)
    log = ServiceLog(tmp_path / "log")
    assert asyncio.run(log.error_since(log.mark())) is None
