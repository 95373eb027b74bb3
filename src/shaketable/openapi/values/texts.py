"""Valid text for a field, from its kind, its examples or its pattern."""

import base64
import hashlib
import math
import re
import uuid
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain
from random import Random

from rstr.xeger import Xeger

from shaketable.openapi.spec.api import Schema
from shaketable.openapi.values.hints import CONTACTED, kind_of_text
from shaketable.openapi.values.names import FreshNames, may_be_amount, word_set, words_of
from shaketable.openapi.values.schemas import description_of, examples_of, identifies

# Nothing listens on the discard port, so a server that calls this address reaches nobody.
NOWHERE = "http://127.0.0.1:9/"
LONGEST_TEXT = 100_000
_PATTERN_TRIES = 20
_REPEATS = 12
_MOST_REPEATS = 100_000
# A pattern with nested repeats can take for ever to refuse a text.
_MATCH_TIMEOUT_S = 0.02
_ONE_PIXEL_PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="
_SSH_KEY_START = b"\0\0\0\x0bssh-ed25519\0\0\0\x20"

# For each kind of text, a guess for each style.
_GUESSES = {
    "email": ("{name}@example.com",),
    "url": (NOWHERE + "{name}",),
    "host": ("{name}.invalid",),
    "uuid": ("{uuid}",),
    "hash": ("{sha1}", "{sha256}"),
    "password": ("{name}-Aa1!Zq7",),
    "base64": ("{base64}",),
    "image": (_ONE_PIXEL_PNG,),
    "ssh-key": ("ssh-ed25519 {ssh_key} {name}",),
    "date-time": ("2035-01-02T03:04:05Z", "2035-01-02T03:04:05Z", "2021-01-02T03:04:05Z"),
    "past": ("2021-01-02T03:04:05Z", "2021-01-02"),
    "date": ("2035-01-02", "2035-01-02T03:04:05Z", "2021-01-02"),
    "time": ("03:04:05Z", "03:04:05", "03:04"),
    "duration": ("PT1H", "1h", "3600"),
    "interval": ("8h", "PT8H", "3600"),
    "zone": ("UTC", "Europe/Paris"),
    "cron": ("0 0 1 1 *", "0 0 0 1 1 *"),
    "colour": ("#00aabb", "00aabb", "red"),
    "ipv4": ("127.9.9.{byte}",),
    "ipv6": ("::ffff:127.9.9.{byte}",),
    "cidr": ("127.9.9.0/30",),
    "mac": ("02:00:00:00:00:{byte:02x}",),
    "version": ("1.0.0-{name}", "1.0.0", "1"),
    "language": ("en", "en-US"),
    "country": ("US", "USA"),
    "currency": ("USD",),
    "phone": ("+12025550123",),
    "media": ("text/plain", "json", "application/json"),
    "json": ('{{"{name}": 1}}',),
    "number": ("1",),
}
# The kinds whose examples could make a server contact someone, or could name something that exists.
_NEVER_FROM_EXAMPLES = (*CONTACTED, "uuid", "hash", "mac", "password", "ssh-key")
_BEST_FROM_EXAMPLES = ("colour", "interval", "duration")
_UNIQUE = re.compile(r"\{(name|uuid|sha|base64|ssh)")
# An example that looks like an address is not sent, whatever its field is called.
_ADDRESS = re.compile(r"[/@\\]|\w\.[a-z]{2}|\d+\.\d+\.\d+\.\d+|\w:\d{2,5}$|::|localhost", re.IGNORECASE)
_QUOTED_WORD = re.compile(r"""["'`]([A-Za-z][\w-]{1,30})["'`]""")
_SETTINGS = word_set("type kind mode state status format method style level sort order unit action event operation")


def valid_text(schema: Schema, name: str, random: Random, names: FreshNames, style: int, selects: bool) -> str:
    """The first guess that fits the schema's lengths and pattern, or else a fresh name."""
    fresh = names.next()
    kind = kind_of_text(schema, name)
    if kind in CONTACTED:
        address = _written(_GUESSES[kind][0], fresh, random)
        return address if _fits(schema, address) else address.replace("http:", "https:")
    is_id = selects or identifies(schema, name)
    examples = [] if is_id or kind in _NEVER_FROM_EXAMPLES else _examples(schema, name)
    first = []
    if examples and (style == 1 or words_of(name) & _SETTINGS or (style == 0 and kind in _BEST_FROM_EXAMPLES)):
        first = _rotated(examples, style if words_of(name) & _SETTINGS else 0)
    templates = _rotated(_GUESSES.get(kind, ()), style)
    if schema.get("format") == "date":
        templates = [each for each in templates if "T" not in each]
    if selects or (is_id and kind in ("number", "version")):
        templates = [each for each in templates if _UNIQUE.search(each)]
    if is_id and style == 2 and "id" in words_of(name):
        templates.append("{uuid}")
    spellings = (fresh, f"{fresh}1", f"/{fresh}", f"{fresh}/{fresh}", fresh.capitalize(), fresh.upper())
    guesses = chain(
        first,
        (_written(each, fresh, random) for each in templates),
        (_resized(schema, each) for each in spellings),
        examples,
        _from_pattern(str(schema.get("pattern", "")), fresh, random),
    )
    if selects:
        # Text that is shorter than a fresh name could be taken already.
        return next((each for each in guesses if len(each) >= len(fresh) and _fits(schema, each)), fresh)
    return next((each for each in guesses if _fits(schema, each)), _resized(schema, fresh))


def _examples(schema: Schema, name: str) -> list[str]:
    """The examples, and the words that the description quotes, apart from addresses and large amounts."""
    examples = [each for each in examples_of(schema) if isinstance(each, str) and each and not _ADDRESS.search(each)]
    if may_be_amount(name):
        examples = [each for each in examples if not re.search(r"\d{3}", each)]
    return [*examples, *_QUOTED_WORD.findall(description_of(schema))]


def _rotated(guesses: Sequence[str], style: int) -> list[str]:
    return [guesses[(style + n) % len(guesses)] for n in range(len(guesses))]


def _written(template: str, fresh: str, random: Random) -> str:
    # What must be unique comes from the fresh name, because the seed is the same in the next run.
    digest = hashlib.sha256(fresh.encode())
    return template.format(
        name=fresh,
        uuid=uuid.UUID(bytes=digest.digest()[:16], version=4),
        sha1=digest.hexdigest()[:40],
        sha256=digest.hexdigest(),
        base64=base64.b64encode(fresh.encode()).decode(),
        # Nobody has the private half of this key.
        ssh_key=base64.b64encode(_SSH_KEY_START + digest.digest()).decode(),
        byte=random.randint(2, 254),
    )


def _from_pattern(pattern: str, fresh: str, random: Random) -> Iterator[str]:
    """Texts made from a pattern: first with the fresh name in them, and then the longest, which are least used."""
    if not pattern or _is_huge(pattern):
        return
    short = re.sub(r"\{(\d+),(\d+)\}", lambda n: f"{{{n[1]},{min(int(n[2]), int(n[1]) + _REPEATS)}}}", pattern)
    maker = Xeger(Random(f"{fresh}{random.random()}"), star_plus_limit=_REPEATS)
    try:
        with warnings.catch_warnings(action="ignore"):
            made = sorted((maker.xeger(short) for _ in range(_PATTERN_TRIES)), key=len, reverse=True)
    except (re.error, KeyError, IndexError, ValueError):  # Python lacks some of ECMAScript's syntax.
        return
    made = [each for each in made if each.isprintable()]
    for text in made[-3:]:
        yield from (text[:at] + fresh + text[at:] for at in range(min(len(text), 16) + 1))
    yield from made


def _is_huge(pattern: str) -> bool:
    """Whether text for the pattern could be huge, if all of its repeated groups were inside each other."""
    groups = [int(least or _REPEATS) or 1 for least in re.findall(r"\)(?:[*+]|\{(\d{1,9}))", pattern)]
    return bool(re.search(r"\{\d{4}", pattern)) or math.prod(groups) > _MOST_REPEATS


def _resized(schema: Schema, text: str) -> str:
    return text.ljust(min(int(schema.get("minLength", 0)), LONGEST_TEXT), "x")[: int(schema.get("maxLength", 2**31))]


def _fits(schema: Schema, text: str) -> bool:
    if not schema.get("minLength", 0) <= len(text) <= schema.get("maxLength", LONGEST_TEXT):
        return False
    if "pattern" not in schema or _is_huge(schema["pattern"]):
        return True
    import regex

    try:
        return bool(regex.search(schema["pattern"], text, timeout=_MATCH_TIMEOUT_S))
    except TimeoutError:
        return False
    except (regex.error, OverflowError):
        return True
