"""Makes text from users and servers safe to show, so that it cannot control a terminal or break an XML file."""

import re

# Control characters, lone surrogates, and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_PAGE = re.compile(r"<(?:!doctype html|html)\b.*", re.IGNORECASE | re.DOTALL)
_TITLE = re.compile(r"<title>([^<]*)", re.IGNORECASE)


def printable(text: str) -> str:
    """The text with each unprintable character replaced by its escape. Tabs and newlines are kept."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    """Printable text with each run of white space replaced by one space."""
    return printable(" ".join(text.split()))


def without_page(error: str) -> str:
    """A server's error, with any HTML page in it reduced to its title."""
    title = _TITLE.search(error)
    return _PAGE.sub(lambda _: f'the page "{one_line(title[1])}"' if title else "an HTML page", error)


def cut(text: str, length: int) -> str:
    """The text on one line, and no longer than `length`."""
    line = one_line(text)
    return line if len(line) <= length else f"{line[: length - 3]}..."
