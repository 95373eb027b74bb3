"""Tells a spec from a campaign or another file, without reading it as one."""

import re
from pathlib import Path

from shaketable.core.text import stream_encoding

LARGEST_BYTES = 32 * 2**20

_VERSION = r"""["']?(?:openapi|swagger|swaggerVersion)["']?\s*:\s*["']?[0-9][0-9.]*+(?:-\w+)?(?![^\s"',}])"""
_YAML_VERSION = re.compile(rf"(?:\A|[\r\n]){_VERSION}")
_JSON_TOKEN = re.compile(rf"""(?P<version>(?<![\w-]){_VERSION})|"(?:[^"\\]++|\\.)*+"?|(?P<open>\{{)|(?P<close>\}})""")


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def looks_like_spec(path: Path) -> bool:
    """Whether the file has a version under a top-level `openapi` or `swagger`. A campaign has a mapping there.

    A spec with a syntax error further on still counts, so that the reader of specs is the one that reports it.
    """
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            encoding = stream_encoding(file)
            data = file.read(LARGEST_BYTES)
    except OSError:
        return False
    text = data.decode(encoding, errors="replace").lstrip("\ufeff\xef\xbb\xbf \t\r\n")
    if not text.startswith("{"):
        return _YAML_VERSION.search(text) is not None
    if "openapi" not in text and "swagger" not in text:
        return False
    depth = 0
    for token in _JSON_TOKEN.finditer(text):
        if token.lastgroup == "open":
            depth += 1
        elif token.lastgroup == "close":
            depth -= 1
        elif token.lastgroup == "version" and depth == 1:
            return True
    return False
