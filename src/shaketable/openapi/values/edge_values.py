"""An unusual value for a field, and what it is made from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from shaketable.openapi.steps import MISSING
from shaketable.openapi.values.fields import RequestField
from shaketable.openapi.values.schemas import item_of
from shaketable.openapi.values.texts import NOWHERE
from shaketable.openapi.values.valid import ValueMaker


@dataclass(frozen=True)
class UsualValues:
    """The ordinary values of one field in one request."""

    field: RequestField
    current: Any
    maker: ValueMaker

    def name(self) -> str:
        return self.maker.names.next()

    def value(self) -> Any:
        """The value that the request has, or a new one if it has none or if it might name something that exists."""
        if self.current is not MISSING and not self.field.is_guarded:
            return self.current
        return self.new_value()

    def new_value(self) -> Any:
        return self.maker.value(self.field.schema, self.field.name, selects=self.field.is_guarded)

    def text(self) -> str:
        """Text to add to."""
        value = self.value()
        if not isinstance(value, str):
            return self.name()
        if self.field.is_guarded and not value.startswith((self.maker.names.token, NOWHERE)):
            return self.name()
        return value

    def item(self) -> Any:
        """A new item for a list."""
        return self.maker.item(item_of(self.field.schema), self.field.name, 1, self.field.selects)

    def items(self) -> list[Any]:
        return self.current if isinstance(self.current, list) and self.current else [self.item()]

    def entries(self) -> dict[str, Any]:
        """An object's fields. They are kept as they are, so that they name what they named before."""
        value = self.current
        if not isinstance(value, dict):
            value = self.maker.value(self.field.schema, self.field.name, selects=self.field.selects)
        return value if isinstance(value, dict) else {}


class EdgeValue(NamedTuple):
    """An unusual value, or a function that makes it from the usual ones. `phrase` follows the field's name."""

    phrase: str
    family: str
    rank: int
    value: Callable[[UsualValues], Any] | str | float | list[Any] | dict[str, Any] | None
    is_invalid: bool = False
