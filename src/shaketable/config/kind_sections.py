"""Sections whose keys depend on a kind: a fault has the keys of its type, and a service those of its runtime."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, ClassVar, Self

from pydantic import ValidationInfo, ValidatorFunctionWrapHandler, create_model, model_validator

from shaketable.config.fields import Section, at_key, unknown_key
from shaketable.core.errors import InputError
from shaketable.core.kinds.kind import Kind
from shaketable.core.registry import all_kinds, plugin_error


class KindSection(Section):
    """A section that declares the common keys, and takes further keys from the kind that the user chose.

    It is validated as a subclass of both itself and that kind's options, so that all mistakes are reported together.
    """

    contract: ClassVar[type[Kind]]
    # Common keys that came after plug-ins could take their names. A kind that has such a key keeps it.
    yielding_keys: ClassVar[frozenset[str]] = frozenset()
    # Only those subclasses have one.
    chosen_kind: ClassVar[Kind | None] = None

    @classmethod
    def choose_kind(cls, given: Mapping[str, Any]) -> Kind | None:
        """The kind that these keys ask for, or None if validating the common keys will say what is wrong."""
        raise NotImplementedError

    @classmethod
    def misplaced_key(cls, key: str, given: Mapping[str, Any], owners: list[str]) -> str:
        """The message for a key that only other kinds have. `owners` are their names."""
        raise NotImplementedError

    @model_validator(mode="wrap")
    @classmethod
    def _with_keys_of_its_kind(cls, value: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        if cls.chosen_kind or not isinstance(value, dict):
            return validate(value)
        given = {_folded(key): item for key, item in value.items()}
        kind = cls.choose_kind(given)
        if kind is None:
            cls._refuse_unknown_keys(value)
            return validate({key: item for key, item in value.items() if not cls._owners(key)})
        section = cls.of_kind(kind)
        known = set(map(_folded, keys_of(section)))
        for key in value:
            if _folded(key) not in known and (owners := cls._owners(key)):
                raise at_key(key, cls.misplaced_key(key, given, owners))
        return section.model_validate(value, context=info.context)

    @classmethod
    def _refuse_unknown_keys(cls, value: dict[str, Any]) -> None:
        """No kind was chosen, perhaps because its key is misspelt. So the remedy may suggest a key of any kind."""
        own = [key for kind in all_kinds(cls.contract).values() for key in keys_of(options_class(kind))]
        valid = list(dict.fromkeys([*keys_of(cls), *own]))
        for key, item in value.items():
            if _folded(key) not in map(_folded, valid):
                raise unknown_key(key, item, valid)

    @classmethod
    def _owners(cls, key: str) -> list[str]:
        kinds = all_kinds(cls.contract).values()
        return [kind.name for kind in kinds if _folded(key) in map(_folded, keys_of(options_class(kind)))]

    @classmethod
    @cache
    def of_kind(cls, kind: Kind) -> type[Self]:
        """The class that has both the common keys and the keys of this kind."""
        options = options_class(kind)
        shared = {*keys_of(options), *options.model_fields} & {*keys_of(cls), *vars(KindSection)}
        if clashing := shared - cls.yielding_keys:
            raise _kind_error(kind, f"has the key '{min(clashing)}', which Shaketable itself uses there")
        bases: Any = (cls, options)
        fields: dict[str, Any] = dict.fromkeys(shared, (Any, None))
        fields |= {name: (each.annotation, each) for name, each in options.model_fields.items() if name in shared}
        section: type[Self] = create_model(cls.__name__, __base__=bases, __module__=cls.__module__, **fields)
        section.chosen_kind = kind
        return section

    def common(self, key: str) -> Any:
        """The value of one of the `yielding_keys`. It is None if the kind has a key of that name itself."""
        options = options_class(self.chosen_kind) if self.chosen_kind else Section
        return None if key in {*keys_of(options), *options.model_fields} else getattr(self, key)

    def kind_options(self) -> Any:
        """The values of the kind's own keys, as an instance of its options class."""
        assert self.chosen_kind
        options = options_class(self.chosen_kind)
        values = {name: getattr(self, name) for name in options.model_fields}
        return options.model_construct(self.model_fields_set & values.keys(), **values)

    @classmethod
    def add_keys_to_schema(cls, definitions: dict[str, Any]) -> None:
        """Add the keys of every kind to this section's entry among the `$defs` of a JSON Schema."""
        forms: dict[str, list[Any]] = {key: [definitions[cls.__name__]["properties"][key]] for key in cls.yielding_keys}
        for kind in all_kinds(cls.contract).values():
            prefix = f"{kind.category}.{kind.name}."  # Two plug-ins may each have a class of the same name.
            schema = options_class(kind).model_json_schema(ref_template=f"#/$defs/{prefix}{{model}}")
            definitions |= {prefix + name: each for name, each in schema.get("$defs", {}).items()}
            for key, form in schema.get("properties", {}).items():
                if form not in forms.setdefault(key, []):
                    forms[key].append(form)
        for key, each in forms.items():
            definitions[cls.__name__]["properties"][key] = each[0] if len(each) == 1 else {"anyOf": each}


def options_class(kind: Kind) -> type[Section]:
    """The class of a kind's options. For a kind with no keys, it is the empty section."""
    options = kind.options_type() or Section
    if not (isinstance(options, type) and issubclass(options, Section)):
        raise _kind_error(kind, "has `options` that are not a subclass of Options")
    return options


def keys_of(section: type[Section]) -> Iterable[str]:
    """A section's keys, as a campaign spells them."""
    return [field.alias or name for name, field in section.model_fields.items()]


def _folded(key: str) -> str:
    return key.lower().replace("-", "_")


def _kind_error(kind: Kind, cause: str) -> InputError:
    return plugin_error(kind, f"registers the {kind.category} '{kind.name}', which {cause}.")
