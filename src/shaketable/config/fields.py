"""The types of value in a campaign: how each is checked, and how the JSON Schema describes it."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetJsonSchemaHandler,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import CoreSchema, PydanticCustomError

from shaketable.config.key_docs import key_docs
from shaketable.config.yaml_document import WrittenFloat, WrittenInt
from shaketable.core.errors import nearest
from shaketable.core.quantities import parse_quantity, parse_size
from shaketable.core.templates import PLACEHOLDER, as_text
from shaketable.core.units import SECONDS_IN, parse_duration, parse_rate, parse_share, parse_strength, parse_weight

# Words that people reach for, and the key that does the job.
_SYNONYMS = {
    "duration": ("lasts",),
    "for": ("lasts",),
    "command": ("run", "start"),
    "cmd": ("run", "start"),
    "target": ("service",),
    "kind": ("type",),
    "distribution": ("arrivals",),
    "timeline": ("at",),
    "parameters": ("params",),
    "timeout": ("within",),
    "interval": ("every",),
    "load": ("workload",),
    "rollback": ("undo",),
    "verify": ("confirm",),
}


def at_key(key: str, message: str) -> PydanticCustomError:
    """An error that belongs on the line of one key of the section."""
    return PydanticCustomError("at_key", "{message}", {"key": key, "message": message})


class Section(BaseModel):
    """Keys and values in a campaign. Keys are matched in any case, and an unknown key is an error with a suggestion."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        """Describe each key with the docstring under it."""
        schema, docs = handler(core_schema), key_docs(cls)
        keys = handler.resolve_ref_schema(schema).get("properties", {})
        for name, field in cls.model_fields.items():
            if name in docs and field.description is None and (key := field.alias or name) in keys:
                keys[key]["description"] = docs[name]
        return schema

    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        """A subclass overrides this to accept a short form, such as a string, in place of keys and values."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        data = value if isinstance(value, dict) else cls._from_shorthand(value)
        if not isinstance(data, dict):
            return data
        valid = [field.alias or name for name, field in cls.model_fields.items()]
        spellings = {name.lower().replace("-", "_"): name for name in valid}
        folded: dict[str, Any] = {}
        for key, item in data.items():
            known = spellings.get(key.lower().replace("-", "_"))
            if known is None:
                raise unknown_key(key, item, valid)
            if known in folded:
                raise at_key(key, f"The key '{key}' is given twice. Keep one.")
            if item is None and key.lower() not in getattr(cls, "_may_be_empty", ()):
                raise at_key(key, f"'{key}' has no value. Give it one, or remove it.")
            folded[known] = item
        return folded

    def one_of(self, *keys: str) -> None:
        """Raise an error unless exactly one of these keys is given."""
        given = [key.rstrip("_") for key in keys if getattr(self, key) is not None]
        if len(given) > 1:
            raise at_key(given[1], f"'{given[0]}' and '{given[1]}' do not go together. Keep one.")
        if not given:
            raise ValueError(f"Something is missing here. Give one of: {', '.join(keys).replace('_,', ',')}.")

    def only_with(self, wanted: bool, partner: str, *keys: str) -> None:
        """Raise an error if one of `keys` is given although `wanted` is false. `partner` says what they need."""
        for key in keys:
            if key in self.model_fields_set and not wanted:
                raise at_key(key.rstrip("_"), f"'{key.rstrip('_')}' goes only with {partner}. Remove it.")


def unknown_key(key: str, item: Any, valid: list[str]) -> PydanticCustomError:
    """The error for a key that is not among the valid ones. `item` is its value."""
    return at_key(key, f"Unknown key '{key}'. {_remedy(key, item, valid)}")


def _remedy(key: str, item: Any, valid: list[str]) -> str:
    """What to suggest for an unknown key."""
    meant = next((word for word in _SYNONYMS.get(key.lower(), ()) if word in valid), None)
    if meant:
        return f"Did you mean '{meant}'?"
    if item is None and key.partition(":")[0] in valid and ":" in key:
        return "Put a space after the colon."
    return nearest(key, valid)


def written(value: Any) -> str:
    """A scalar as the user spelt it."""
    if isinstance(value, WrittenInt | WrittenFloat):
        return value.text
    if value is None or isinstance(value, dict | list):
        raise ValueError("Text is needed here. If it is text, put quotes around it.")
    if "\0" in as_text(value):
        raise ValueError("This text holds a NUL character. Remove it.")
    return as_text(value)


def _with_settings(value: Any, info: ValidationInfo) -> str:
    """The value as text, with each {{name}} replaced by that setting."""

    def setting(match: re.Match[str]) -> str:
        settings = (info.context or {}).get("settings", {})
        if match[2] not in settings:
            raise ValueError(f"There is no setting '{match[2]}'. {nearest(match[2], settings)}")
        return written(settings[match[2]])

    return PLACEHOLDER.sub(setting, written(value))


def _parsed(parse: Callable[[str], Any]) -> BeforeValidator:
    """A validator that fills in settings, and then parses the value's text."""
    return BeforeValidator(lambda value, info: parse(_with_settings(value, info)))


def _whole(low: int, high: int) -> Callable[[str], int]:
    """A parser of whole numbers in a range."""

    def parse(text: str) -> int:
        if not re.fullmatch(r"-?[0-9]{1,40}", text.strip()) or not low <= int(text) <= high:
            raise ValueError(f"'{text}' is not a whole number from {low:,} to {high:,}. Give one in that range.")
        return int(text)

    return parse


def _speed(text: str) -> float:
    match = re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+)\s*x?", text.strip().lower())
    if not match or not 0 < float(match[1]) <= 1e6:
        raise ValueError(f"'{text}' is not a speed. Write one such as 2 or 0.5.")
    return float(match[1])


def _flag(text: str) -> bool:
    if text.lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise ValueError(f"'{text}' is not a truth value. Write true or false.")
    return text.lower() in ("true", "yes", "on")


def word(*choices: str) -> BeforeValidator:
    """A validator that accepts one of these words, in any case."""

    def parse(text: str) -> str:
        for choice in choices:
            if choice.lower() == text.lower():
                return choice
        raise ValueError(f"'{text}' is not known here. {nearest(text, choices)}")

    return _parsed(parse)


def _name(value: Any) -> str:
    name = written(value)
    if not name.strip() or len(name) > 200:
        raise ValueError("A name must have from 1 to 200 characters. Change it.")
    return name


def _command(value: Any) -> str | list[str]:
    words = [written(item) for item in value] if isinstance(value, list) else written(value)
    if not words or not words[0]:
        raise ValueError("The command is empty. Give a list of arguments, or a string for sh.")
    return words


def listed(value: Any) -> Any:
    """A single value stands for a list of one."""
    return value if isinstance(value, list) else [value]


def _schema(*forms: dict[str, Any]) -> WithJsonSchema:
    """A JSON Schema that accepts any of these forms, or a text with a placeholder."""
    return WithJsonSchema({"anyOf": [*forms, {"type": "string", "pattern": r"\{\{.+\}\}"}]})


def word_schema(*choices: str) -> WithJsonSchema:
    """The JSON Schema of a `word` that campaigns are likely to take from a setting."""
    return _schema({"enum": list(choices)})


_NUMBER = r"(\d+\.?\d*|\.\d+)"
_TIME_UNIT = f"({'|'.join(SECONDS_IN)})"
_DURATION = {
    "type": "string",
    "pattern": rf"^({_NUMBER} ?{_TIME_UNIT} ?)+$",
    "examples": ["200ms", "1.5s", "5m"],
}
SCALAR = {"type": ["string", "number", "boolean"]}

Text = Annotated[str, BeforeValidator(written), WithJsonSchema(SCALAR)]
Name = Annotated[str, BeforeValidator(_name), WithJsonSchema({"type": ["string", "number"]})]
Flag = Annotated[bool, _parsed(_flag)]
Duration = Annotated[float, _parsed(parse_duration), _schema(_DURATION)]
Offset = Annotated[float, _parsed(lambda text: parse_duration(text, zero=True)), _schema(_DURATION, {"const": 0})]
PerSecond = Annotated[
    float, _parsed(parse_rate), _schema({"type": "string", "pattern": rf"^{_NUMBER} ?/ ?({_NUMBER}? ?{_TIME_UNIT})+$"})
]
Share = Annotated[
    float,
    _parsed(parse_share),
    _schema({"type": "string", "pattern": rf"^{_NUMBER} ?%$"}, {"type": "number", "minimum": 0, "maximum": 1}),
]
Speed = Annotated[float, _parsed(_speed), _schema({"type": "number"}, {"type": "string", "pattern": "x$"})]
Count = Annotated[int, _parsed(_whole(1, 10**8)), _schema({"type": "integer", "minimum": 1})]
SmallCount = Annotated[int, _parsed(_whole(1, 10**4)), _schema({"type": "integer", "minimum": 1})]
Weight = Annotated[float, _parsed(parse_weight), _schema({"type": "number", "minimum": 0})]
Strength = Annotated[int, _parsed(parse_strength), _schema({"enum": [1, 2, 3, 4, 5, 6, "all"]})]
Size = Annotated[int, _parsed(parse_size), _schema({"type": "string", "pattern": "B$", "examples": ["64MiB"]})]
# Its unit depends on what it is an amount of.
Amount = Annotated[str, _parsed(str), WithJsonSchema({"type": ["string", "number"]})]
Arrivals = Annotated[Literal["constant", "poisson", "uniform"], word("constant", "poisson", "uniform")]
LoadArrivals = Annotated[
    Literal["constant", "poisson", "uniform", "bursts"], word("constant", "poisson", "uniform", "bursts")
]
Bandwidth = Annotated[float, _parsed(lambda text: parse_quantity(text, "bytes/s")), _schema({"type": "string"})]
Status = Annotated[int, _parsed(_whole(0, 599))]
Seed = Annotated[int, _parsed(_whole(-(2**63), 2**63 - 1))]
CommandLine = Annotated[
    str | list[str],
    BeforeValidator(_command),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "array", "items": SCALAR, "minItems": 1}]}),
]
Statuses = Annotated[list[Status], BeforeValidator(listed, json_schema_input_type=Status | list[Status])]
Offsets = Annotated[list[Offset], BeforeValidator(listed, json_schema_input_type=Offset | list[Offset])]
Texts = Annotated[list[Text], BeforeValidator(listed, json_schema_input_type=Text | list[Text])]
_Port = Annotated[int, _parsed(_whole(1, 65535))]
Ports = Annotated[list[_Port], BeforeValidator(listed, json_schema_input_type=_Port | list[_Port])]
FlagOrNames = Annotated[
    bool | list[Text], BeforeValidator(lambda value: value if isinstance(value, bool) else listed(value))
]
