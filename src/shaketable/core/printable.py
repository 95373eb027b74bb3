"""Makes text from users and servers safe to show, so that it cannot control a terminal or break an XML file."""

import re

# Control characters, lone surrogates, and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """The text with each unprintable character replaced by its escape. Tabs and newlines are kept."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    """Printable text with each run of white space replaced by one space."""
    return printable(" ".join(text.split()))


def cut(text: str, length: int) -> str:
    """The text on one line, and no longer than `length`."""
    line = one_line(text)
    return line if len(line) <= length else f"{line[: length - 3]}..."
