"""Decides whether two messages from the system under test describe the same error."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

_LONGEST_TEXT = 2000
_MOST_ECHOED_ITEMS = 50
_SHORTEST_CUT_ECHO = 4
# Parts that differ between two occurrences of one error.
_VARYING = re.compile(
    r"""
      (?:\b|_)(?:id|uuid|ref|reference|trace|token|nonce)["']?\s*[=:]\s*["']?[\w+/=-]+
    | \b(?:request|trace|incident|correlation)[ -]?id\s+[\w+/=-]+
    | \b(?:req|request|trace|txn?)-[\w-]+
    | \b[0-9a-f]{6,}\b
    | \\+(?:x[0-9a-f]{2}|u[0-9a-f]{4}|u000[0-9a-f]{5}|[nrt])
    | %[0-9a-f]{2}
    | &\#?\w+;
    """,
    re.VERBOSE,
)
_ERROR_CODE = re.compile(r"(?:\b(?:http|status|code|errno|sqlstate|exit)\W{1,4}|^(?:\w+: )?(?=[45]\d\d\b))(\d{1,5})\b")
_WORD = re.compile(r"[\w-]{2,}")
# Words that only describe an input's type or give the date.
_IGNORED = frozenset(
    re.findall(
        r"\w+",
        """str string int integer float number bool boolean list array dict map object none nonetype null nil
        true false nan inf infinity mon tue wed thu fri sat sun jan feb mar apr jun jul aug sep oct nov dec""",
    )
)
# A message that has only these words does not say what went wrong.
_GENERIC = frozenset(
    re.findall(
        r"\w+",
        """http exit internal server error errors message detail status code url an occurred unexpected unknown
        something went wrong oops failed exception runtimeerror""",
    )
)
# The words of the apologies that servers give for any error.
_STOCK = frozenset(
    re.findall(
        r"\w+",
        """about admin administrator again an and application are be been being but by can cannot check complete
        contact could details developer developers during either encountered erred error errors exception failed
        failure for from fulfilling handle handling has have help http if in incapable information informed internal
        is issue it later log logged logs more not notified occured occurred of on oops operation or our overloaded
        perform performing persists please prevented problem process processed processing report reported request
        requested retry said see server service side something sorry support system team the there this to try unable
        uncaught unexpected unhandled unknown us was we went while with wrong you your""",
    )
)


@dataclass(frozen=True)
class ErrorText:
    """A message without its ids and numbers, and the words of the arguments that it may have echoed."""

    codes: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    echoes: frozenset[str] = frozenset()

    @classmethod
    def of(cls, message: str, arguments: Mapping[str, Any]) -> "ErrorText":
        echoes = {word for text in _echoes(list(arguments.values())) for word in _tokens(text)}
        codes = _ERROR_CODE.findall(message[:_LONGEST_TEXT].lower())
        words = [word for word in _tokens(message) if word not in _IGNORED and not re.search(r"\d", word)]
        return cls(tuple(codes), tuple(words), frozenset(echoes))

    def matches(self, other: "ErrorText") -> bool:
        """Compare two messages. Both calls' arguments are ignored in both, since one may also be an ordinary word."""
        echoes = self.echoes | other.echoes
        return self._without(echoes) == other._without(echoes)

    @property
    def wording(self) -> tuple[str, ...]:
        """The message's words, without those that echo an argument."""
        return tuple(word for word in self._without(self.echoes) if not word.isdecimal())

    @property
    def is_vague(self) -> bool:
        """Whether different defects could well give this same message, as they do with an empty HTTP 500."""
        return all(word in _GENERIC or word.isdecimal() for word in self._without(self.echoes))

    def _without(self, echoes: frozenset[str]) -> list[str]:
        def is_echo(word: str) -> bool:
            return word in echoes or (len(word) >= _SHORTEST_CUT_ECHO and any(word in echo for echo in echoes))

        # The first code is the status, even if an argument happens to be the same number.
        return [*self.codes[:1], *(word for word in (*self.codes[1:], *self.words) if not is_echo(word))]


def is_specific(words: Sequence[str]) -> bool:
    """Whether a message with these words says more than a server's usual apology."""
    own = {word for word in words if word not in _STOCK}
    return len(own) >= 2 and 4 * len(own) >= len(set(words))


def _tokens(text: str) -> list[str]:
    return _WORD.findall(_VARYING.sub(" ", text[:_LONGEST_TEXT].lower()))


def _echoes(value: Any) -> Iterator[str]:
    """Yield the forms in which a message may repeat a value."""
    if isinstance(value, dict):
        yield from _echoes([*value][:_MOST_ECHOED_ITEMS])
        yield from _echoes([*value.values()][:_MOST_ECHOED_ITEMS])
    elif isinstance(value, list | tuple):
        for item in value[:_MOST_ECHOED_ITEMS]:
            yield from _echoes(item)
    else:
        text = str(value)
        for part in {text[: _LONGEST_TEXT // 2], text[-_LONGEST_TEXT // 2 :]}:
            yield from (part, json.dumps(part), quote(part, errors="replace"), re.sub(r"\W", "", part))
