"""Ranks the places where a create may reveal the keys of the object that it made."""

from collections.abc import Iterator, Mapping

from shaketable.openapi.resources.fields import body_of, fields_of, path_schema, type_of, unwrapped
from shaketable.openapi.resources.graph import ApiResource, IdSource, PathBinding
from shaketable.openapi.resources.names import ID_WORDS, NUMBER_WORDS, noun_of, split_name, words_of
from shaketable.openapi.resources.paths import parameter_names
from shaketable.openapi.spec.api import ApiOperation, Schema
from shaketable.openapi.steps import Pointer, pointer_of

Bindings = Mapping[str, Mapping[str, PathBinding]]
_NAMES = ("login", "username", "name", "slug", "key", "code", "title")
_MOST_GUESSES = 8


def id_sources_of(resource: ApiResource, key: str, bindings: Bindings) -> list[IdSource]:
    guesses: list[IdSource] = []
    for create in resource.creates:
        own = [name for name, each in bindings[create.id].items() if each == PathBinding(resource, key)]
        if own and is_at_own_path(create, resource, bindings):
            guesses.append(IdSource("path", (own[0],)))
            continue
        guesses += _from_links(create, PathBinding(resource, key), bindings)
        if not guesses or guesses[0].place != "path":
            guesses += _from_names(create, resource, key)
    return list(dict.fromkeys(guesses))


def is_at_own_path(create: ApiOperation, resource: ApiResource, bindings: Bindings) -> bool:
    """Whether the path of a create ends with the new object's name."""
    names = parameter_names(create.path)
    if not names or not create.path.removesuffix(".json").rstrip("/").endswith("}"):
        return False
    return bindings[create.id].get(names[-1]) == PathBinding(resource, resource.keys[-1])


def _from_links(create: ApiOperation, wanted: PathBinding, bindings: Bindings) -> Iterator[IdSource]:
    for link in create.links:
        for name, expression in link.parameters.items():
            if bindings.get(link.target, {}).get(name.removeprefix("path.")) != wanted:
                continue
            source, _, pointer = str(expression).partition("#")
            if source == "$response.body":
                yield IdSource("reply", pointer_of(pointer))
            elif source == "$request.body":
                yield IdSource("request", pointer_of(pointer))
            elif source.startswith("$request.path."):
                yield IdSource("path", (source.removeprefix("$request.path."),))


def _from_names(create: ApiOperation, resource: ApiResource, key: str) -> list[IdSource]:
    names = _likely_names(resource, key)
    position = resource.keys.index(key) - len(resource.keys)
    replied = [IdSource("reply", each) for each in _places(create.reply, names, resource.noun, key)]
    sent = [IdSource("request", each) for each in _places(body_of(create), names, resource.noun, key)]
    location = IdSource("location", (position,))
    if position < -1 and key in parameter_names(create.path):
        sent.append(IdSource("path", (key,)))
    if replied:
        return [*replied[:_MOST_GUESSES], *sent[:2], location]
    # The spec does not say what comes back, so it may be anything usual.
    plain = [name for name in names if "_" not in name]
    usual = list(dict.fromkeys([*(each.pointer[-1] for each in sent[:1]), *plain[:2], key, "id"]))
    blind = [IdSource("reply", (*wrap, name)) for wrap in ((), ("data",), (resource.noun,)) for name in usual]
    if type_of(create.reply) in ("string", "integer"):
        blind.insert(0, IdSource("reply", ()))
    return [*blind[: len(usual)], location, *sent[:_MOST_GUESSES], *blind[len(usual) :]]


def _likely_names(resource: ApiResource, key: str) -> list[str]:
    """The names that a key may have as a field, the likeliest first."""
    thing, attribute = split_name(key)
    if key != resource.keys[-1]:
        return [noun_of(key), f"{thing}_name", f"{thing}_id"]
    addressing = resource.read or resource.delete
    schema = path_schema(addressing, key) if addressing else {}
    general: tuple[str, ...]
    if attribute in NUMBER_WORDS:
        general = (*NUMBER_WORDS, "id")
    elif attribute in ID_WORDS or type_of(schema) == "integer" or schema.get("format") == "uuid":
        general = (*ID_WORDS, *_NAMES)
    else:
        general = ("name", *_NAMES, *ID_WORDS)
    names = [noun_of(key)]
    for word in filter(None, (attribute or noun_of(key).split("_")[-1], *general)):
        names += [word, f"{resource.noun}_{word}", f"new_{resource.noun}_{word}"]
    return list(dict.fromkeys(names))


def _places(schema: Schema | None, names: list[str], noun: str, key: str) -> list[Pointer]:
    """The fields of a body that have one of the names, in the order of the names."""
    envelope, fields = unwrapped(schema, noun)
    levels: list[tuple[Pointer, dict[str, Schema]]] = [(envelope, fields), ((), fields_of(schema))]
    levels += [
        ((*start, name), fields_of(level.get(name))) for start, level in levels for name in ("metadata", "attributes")
    ]
    found: list[Pointer] = []
    for wanted in names:
        for start, level in levels:
            for name in (name for name in level if noun_of(name) == wanted):
                if type_of(level[name]) not in ("object", "array", "boolean"):
                    found.append((*start, name))
                elif wanted == noun_of(key):
                    inner = fields_of(level[name])
                    found += [(*start, name, each) for each in (*_NAMES, *ID_WORDS) if each in inner]
    if split_name(key)[1] == "name":
        found += [(*envelope, name) for name in fields if words_of(name)[-1:] == ("name",)]
    return list(dict.fromkeys(found))
