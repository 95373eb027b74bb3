"""Sends an HTTP request from another host, with that host's curl."""

import base64
import shlex

import msgspec

from shaketable.core.description.actions import CallSpec
from shaketable.core.description.campaign import LoggedRequest
from shaketable.core.templates import Values
from shaketable.engine.calls.answers import Answer
from shaketable.engine.hosts.remote import RemoteHost
from shaketable.engine.hosts.replicas import ReplicaHost
from shaketable.protocols.curl import CURL, curl_config
from shaketable.protocols.http.judging import judge_http
from shaketable.protocols.http.requests import RequestSpec, build_request, curl_files, curl_route
from shaketable.protocols.http.wire import request_head
from shaketable.protocols.programs import unfinished

_FIRST_FILE_DESCRIPTOR = 4
# The exit statuses that show that the request was not sent: curl's for DNS, connection and TLS errors, and the shell's.
_NEVER_SENT = (6, 7, 35, 58, 60, 77, 127)


async def call_from(
    host: RemoteHost | ReplicaHost, call_spec: CallSpec, values: Values, request: LoggedRequest | None
) -> Answer:
    """Raises OSError or ValueError, as running a command does."""
    assert isinstance(call_spec.action, RequestSpec)
    script = _request_script(call_spec.action, values, request)
    if call_spec.only_lines_with:
        script = _keeping_lines_with(call_spec.only_lines_with, script)
    done = await host.run(["sh"], timeout_s=call_spec.timeout_s, input_text=script)
    if done.status is None:
        return unfinished(done, call_spec.timeout_s)
    errors, _, last_line = done.stderr.rpartition("\n")
    if done.status:
        never_sent = done.status in _NEVER_SENT
        return Answer("failed" if never_sent else "unknown", (errors or last_line).strip(), never_arrived=never_sent)
    answer = judge_http(call_spec, values, request, int(last_line), done.stdout)
    return msgspec.structs.replace(answer, connection="new")


def _request_script(http: RequestSpec, values: Values, request: LoggedRequest | None) -> str:
    """A shell script that sends the request line, headers and body that this machine would send."""
    built = build_request(http, values, request or LoggedRequest())
    origin, _, headers = request_head(built, http)
    url, options = curl_route(built.url, built.server_name and origin.server_name, built.unix_socket)
    options += [("url", url), ("http1.1", ""), ("path-as-is", ""), ("compressed", "")]
    if built.method == "HEAD":
        options += [("head", ""), ("output", "/dev/null")]
    else:
        options.append(("request", built.method))
    # To curl, "Name;" is an empty header, and "Name:" leaves out one that it would add.
    options += [("header", f"{name}: {value}" if value.strip() else f"{name};") for name, value in headers.items()]
    options += [("header", f"{name}:") for name in ("Expect", "Content-Type") if name not in headers]
    if http.verify is False:
        options.append(("insecure", ""))
    options += [("write-out", "%{stderr}\n%{http_code}")]
    script = ""
    for descriptor, (option, path) in enumerate(curl_files(http), _FIRST_FILE_DESCRIPTOR):
        script += _unnamed_file(descriptor, path.read_bytes())
        options.append((option, f"/dev/fd/{descriptor}"))
    if not built.body and "Transfer-Encoding" not in headers:
        return f"{script}{CURL} 3<<'END-'\n{curl_config(options)}END-"
    config = curl_config([*options, ("data-binary", "@-")])
    return f"{script}base64 -d <<'END-' | {CURL} 3<<'END-'\n{_base64(built.body or b'')}END-\n{config}END-"


def _keeping_lines_with(text: str, script: str) -> str:
    """Filter a script's output. sh has no `pipefail`, so the script's exit status goes round the filter on fd 9."""
    filtered = f"{{ (request); echo $? >&9; }} | grep -aF -e {shlex.quote(text)} >&8"
    return f'request() {{\n{script}\n}}\nexec 8>&1\nexit "$({{ {filtered}; }} 9>&1)"'


def _unnamed_file(descriptor: int, content: bytes) -> str:
    """Shell text that opens a file with this content. It is deleted first, so that no key can stay on the host."""
    return (
        f'file=$(mktemp -p /dev/shm 2>/dev/null || mktemp) && exec {descriptor}<>"$file" && rm "$file" || exit 77\n'
        f"base64 -d >/dev/fd/{descriptor} <<'END-'\n{_base64(content)}END-\n"
    )


def _base64(content: bytes) -> str:
    return base64.encodebytes(content).decode()
