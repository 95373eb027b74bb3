import codecs
import gzip

import pytest

import shaketable as st
from shaketable.readers.request_log import RequestLog

COMBINED = """\
::1 - - [25/Dec/2026:10:00:00 +0000] "GET /café HTTP/1.1" 200 5 "-" "a \\"quoted\\" agent"
::1 - - [25/Dec/2026:11:00:02 +0100] "POST /b\\xC3\\xA9 HTTP/2.0" 201 5
"""
JSON_LINES = """\
{"time": 1798192800000, "path": "/café"}
{"Timestamp": "2026-12-25 10:00:02", "request": "post /b%C3%A9 HTTP/1.1"}
"""


def read(tmp_path, data, methods=()):
    (tmp_path / "log").write_bytes(data)
    log = RequestLog(tmp_path / "log", 1, False, methods, (), True)
    log.survey()
    return [(time_s, request.method, request.path) for time_s, request in log.requests()]


@pytest.mark.parametrize("text", [COMBINED, JSON_LINES], ids=["combined", "json"])
@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: text.replace("\n", "\r\n\r\n").encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(tmp_path, text, save):
    assert read(tmp_path, save(text)) == [(0, "GET", "/café"), (2, "POST", "/b%C3%A9")]


def test_methods_filter(tmp_path):
    assert read(tmp_path, COMBINED.encode(), ["POST"]) == [(0, "POST", "/b%C3%A9")]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("hello", "neither in the combined log format"),
        ('{"time": 1, "path": ', "not valid JSON"),
        ('{"path": "/"}', 'no "time"'),
        ('{"time": "01/02/2026", "path": "/"}', "is not ISO 8601"),
        ('{"time": 1, "arguments": {"n": 1}}', "no parameter 'n'"),
        ('{"a": ' + "[" * 100_000, "not valid JSON"),
        ("x" * 2**21, "past the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_line_gets_its_number(tmp_path, line, words):
    with pytest.raises(st.InputError, match=f"log, line 3: .*{words}"):
        read(tmp_path, (COMBINED + line).encode())


def test_an_empty_log_is_refused(tmp_path):
    with pytest.raises(st.InputError, match="no request to replay"):
        read(tmp_path, b"\n")
