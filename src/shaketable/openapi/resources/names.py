"""Compares the names in a spec, whatever their case, number or abbreviation."""

import re
from functools import cache

import inflection

from shaketable.openapi.spec.api import ApiOperation

_ABBREVIATIONS = {"organization": "org", "organisation": "org", "repository": "repo", "application": "app"}
# A name that ends with one of these holds that attribute of the thing that the rest of it names.
NUMBER_WORDS = ("number", "index", "iid")
ID_WORDS = ("id", "uuid", "uid", "guid", "gid", "pk", *NUMBER_WORDS)
NAME_WORDS = ("name", "slug")
# The parts that one thing plays for another, and the noun of that thing.
ROLES = {
    **dict.fromkeys(("assignee", "reviewer", "owner", "member", "collaborator", "follower", "following"), "user"),
    **dict.fromkeys(("base", "head"), "branch"),
}


@cache
def words_of(text: str) -> tuple[str, ...]:
    """The words of a name or a sentence, in lower case."""
    return tuple(re.findall(r"[^\W_]+", inflection.underscore(text[:200])))


@cache
def noun_of(text: str) -> str:
    """The form in which names are compared: `PullRequests` and `pull-request` both give `pull_request`."""
    words = []
    for word in words_of(text):
        singular = inflection.singularize(word) or word
        words.append(_ABBREVIATIONS.get(singular, singular))
    return "_".join(words)


def is_plural(text: str) -> bool:
    return any(inflection.singularize(word) != word for word in words_of(text)[-1:])


@cache
def split_name(name: str) -> tuple[str, str]:
    """The thing that a name speaks of, and its attribute. Either may be empty. `teamIds` gives ("team", "id")."""
    noun = noun_of(name)
    thing, _, last = noun.rpartition("_")
    if last in ID_WORDS or last in NAME_WORDS:
        return thing, last
    if last.endswith("name"):
        return noun_of(noun.removesuffix("name")), "name"
    return noun, ""


def title_words(operation: ApiOperation) -> set[str]:
    """The words of an operation's id, and the first of its summary, which is usually a verb."""
    verbs = [noun_of(word) for word in words_of(operation.summary)[:1]]
    return {*words_of(operation.id), *verbs}
