"""Reduces a path to its shape, so that paths which differ only in spelling compare as equal."""

import re
from dataclasses import dataclass
from functools import cache

from shaketable.openapi.resources.names import noun_of

# The nouns of a path's segments, with SLOT for each parameter. `/Pets/{id}.json` has the shape ("pet", SLOT).
Shape = tuple[str, ...]
SLOT = "{}"
_PARAMETER = re.compile(r"\{([^{}]+)\}")
_FORMAT_SUFFIX = re.compile(r"(?<=.)(\.json|\.?\{format\})$")
# A colon starts a custom method, as in `/jobs/{id}:cancel`.
_SEPARATOR = re.compile(r"[/:](?![^{]*\})")


@dataclass(frozen=True)
class ParsedPath:
    """A path's shape, and for each segment the name of its parameter or else its text."""

    shape: Shape
    texts: tuple[str, ...]

    def names_before(self, end: int, count: int) -> tuple[str, ...]:
        return self.texts[end - count : end]

    def runs(self) -> list[range]:
        """The positions of each series of neighbouring parameters."""
        marks = "".join("p" if segment == SLOT else "-" for segment in self.shape)
        return [range(*found.span()) for found in re.finditer("p+", marks)]


@cache
def parsed(path: str) -> ParsedPath:
    shape, texts = [], []
    for segment in filter(None, _SEPARATOR.split(path)):
        text = _FORMAT_SUFFIX.sub("", segment)
        parameter = _PARAMETER.search(text)
        if parameter is None:
            shape.append(noun_of(text) or text)
            texts.append(text)
            continue
        shape.append(SLOT)
        texts.append(parameter[1])
        # `{id}.{kind}` and `{id}.zip` are views of the object, and not the object.
        if text != parameter[0]:
            shape.append(_PARAMETER.sub("*", text))
            texts.append("")
    return ParsedPath(tuple(shape), tuple(texts))


def parameter_names(path: str) -> list[str]:
    return _PARAMETER.findall(path)


def collection_of(shape: Shape) -> Shape:
    """A shape without the parameters at its end."""
    while shape[-1:] == (SLOT,):
        shape = shape[:-1]
    return shape


def owner_of(shape: Shape) -> Shape:
    """A shape up to its last parameter."""
    while shape and shape[-1] != SLOT:
        shape = shape[:-1]
    return shape


def starts_with(shape: Shape, start: Shape) -> bool:
    return shape[: len(start)] == start
