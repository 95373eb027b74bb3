"""HTTP requests and connections that are made from another host, by its curl."""

from shaketable.runner.answers import Answer, judge_http, no_answer
from shaketable.runner.requests import build_request
from shaketable.system.actions import Http, Probe, Tcp
from shaketable.system.campaign import Request
from shaketable.system.hosts import Host
from shaketable.system.templates import Values

# Its options come on its input, so that no header shows in the host's list of processes.
_CURL = ["sh", "-c", 'printf %s "$ST_CURL" | curl -q --silent --show-error --globoff --noproxy "*" --config -']
_NEVER_SENT = (6, 7, 35, 60, 127)
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


async def call_from(host: Host, probe: Probe, values: Values, request: Request | None) -> Answer:
    """Raises OSError or ValueError, as running a command does."""
    action = probe.action
    assert isinstance(action, Http | Tcp)
    options = _of_request(action, values, request) if isinstance(action, Http) else _of_connection(action, values)
    config = "".join(f'{name} = "{value.translate(_ESCAPES)}"\n' if value else f"{name}\n" for name, value in options)
    done = await host.run(_CURL, timeout_s=probe.timeout_s, variables={"ST_CURL": config})
    if done.status is None:
        return Answer("unknown", done.stderr) if done.broke else no_answer(probe.timeout_s)
    said, _, figure = done.stderr.rpartition("\n")
    if isinstance(action, Tcp):
        return (
            Answer("ok")
            if figure.strip("0.,") and done.status != 127
            else Answer("failed", f"no connection: {done.said}")
        )
    if done.status:
        return Answer("failed" if done.status in _NEVER_SENT else "unknown", (said or figure).strip())
    return judge_http(probe, values, request, int(figure), done.stdout)


def _of_request(http: Http, values: Values, request: Request | None) -> list[tuple[str, str]]:
    method, url, headers, body = build_request(http, values, request or Request())
    options = [("url", url), ("head", "") if method == "HEAD" else ("request", method)]
    options += [("header", f"{name}: {value}") for name, value in headers.items()]
    options += [("data-raw", body.decode(errors="surrogateescape"))] if body else []
    options += [] if http.verify is True else [("cacert", str(http.verify))] if http.verify else [("insecure", "")]
    return [*options, ("write-out", "%{stderr}\n%{http_code}")]


def _of_connection(tcp: Tcp, values: Values) -> list[tuple[str, str]]:
    """An option that telnet does not know makes curl hang up as soon as it has connected."""
    host, _, port = tcp.address.text(values).rpartition(":")
    return [
        ("url", f"telnet://{host or '127.0.0.1'}:{port}"),
        ("telnet-option", "HANG=UP"),
        ("write-out", "%{stderr}\n%{time_connect}"),
    ]
