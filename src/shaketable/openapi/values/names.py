"""Names: those that a run makes up, and what the name of a field says about it."""

import re
import string
from functools import lru_cache
from itertools import count, product

_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|\d+")


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_IDENTIFYING = word_set(
    "id uid gid pid uuid guid oid pk identifier name key slug path ref reference sha hash digest handle alias login "
    "code index number sku arn urn href email mail file folder directory dir prefix pattern glob selector filter "
    "user owner member assignee reviewer author account org organization organisation group team role tenant project "
    "namespace repo repository branch tag label topic queue bucket table database collection host domain "
    "parent child children source src target destination dest from to base head resource "
    "instance node worker process disk partition shard replica server volume commit commitish"
)
# Words such as "username" and "filepath" are often written as one.
_IDENTIFYING_ENDS = ("name", "path", "key", "uuid", *(f"{each}id" for each in _IDENTIFYING))
_AMOUNTS = word_set(
    "size count limit amount quantity qty num n total max min maximum minimum length len width height depth "
    "capacity quota replicas replication instances copies shards partitions workers threads processes nodes disks "
    "connections cpu vcpu core memory mem ram storage swap byte bit kb mb gb tb kib mib gib tib scale factor batch "
    "concurrency parallelism iteration round repeat repetition retry retries attempt steps sample cost resolution "
    "delay sleep wait timeout duration"
)
_FILTERS = word_set("filter selector where query match condition criteria scope target")
_WIDENING = word_set("all force purge recursive cascade prune overwrite everything global")


class FreshNames:
    """Names that nothing has yet. Each is the token and four more letters, or more once those have run out."""

    def __init__(self, token: str) -> None:
        self.token = token
        self._endings = (each for length in count(4) for each in product(string.ascii_lowercase, repeat=length))

    def next(self) -> str:
        return self.token + "".join(next(self._endings))


@lru_cache(maxsize=4096)
def words_of(text: str) -> frozenset[str]:
    """The words of a name or a sentence in lower case, each also without a plural's ending."""
    words = [each.lower() for each in _WORD.findall(text)]
    return frozenset(word for each in words for word in (each, each.removesuffix("s"), each.removesuffix("es")))


def may_identify(name: str) -> bool:
    """Whether a field of this name may say which thing a call acts on."""
    words = words_of(name)
    return bool(words & _IDENTIFYING) or any(word.endswith(_IDENTIFYING_ENDS) for word in words)


def may_be_amount(name: str) -> bool:
    """Whether a number of this name may say how much a server allocates or does."""
    words = words_of(name)
    return bool(words & _AMOUNTS) or any(word.endswith(("size", "count")) for word in words)


def is_widening(name: str) -> bool:
    """Whether a switch of this name may make a call act on more than it names."""
    return bool(words_of(name) & _WIDENING)


def is_filter(name: str) -> bool:
    """Whether everything inside an object of this name may select what a call acts on."""
    return bool(words_of(name) & _FILTERS)
