"""Rates and times as a model writes them: 1/1000, 2 * fail, 1/30m, 3/d or 5%. Parsers raise ValueError."""

import ast
import re
from collections.abc import Collection

from shaketable.system.availability import Expression
from shaketable.system.errors import nearest

_HOURS = {"ms": 1 / 3_600_000, "s": 1 / 3600, "min": 1 / 60, "m": 1 / 60, "h": 1.0, "d": 24.0, "y": 8766.0}
_NUMBER, _UNIT = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", "|".join(_HOURS)
_TOKEN = re.compile(rf"(?P<number>{_NUMBER}) ?(?P<unit>(?i:{_UNIT})\b|%)?|(?P<name>[A-Za-z_]\w*)")
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_LONGEST = 200


def parse_expression(text: str, parameters: Collection[str]) -> Expression:
    """Times become hours."""
    leaves: list[Expression] = []

    def leaf(found: re.Match[str]) -> str:
        name = found["name"]
        if name and name not in parameters and name.lower() not in _HOURS:
            remedy = nearest(name, parameters) if parameters else "Write a number, or add it under `parameters:`."
            raise ValueError(f"Nothing is called '{name}' here. {remedy}")
        unit = (found["unit"] or "").lower()
        value = float(found["number"] or 0) / (100 if unit == "%" else 1) * _HOURS.get(unit, 1)
        leaves.append(value if not name else name if name in parameters else _HOURS[name.lower()])
        return f" _{len(leaves) - 1} "

    def tree(node: ast.expr) -> Expression:
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            return [_OPERATORS[type(node.op)], tree(node.left), tree(node.right)]
        if not isinstance(node, ast.Name):
            raise SyntaxError
        return leaves[int(node.id[1:])]

    try:
        if len(text) > _LONGEST or not text.isascii():
            raise SyntaxError
        return tree(ast.parse(_TOKEN.sub(leaf, text).strip(), mode="eval").body)
    except SyntaxError:
        raise ValueError(f"'{text[:60]}' will not do. Write one such as 1/1000h, 30m, 5% or 2 * NAME.") from None


def is_a_time(text: str) -> bool:
    return bool(re.fullmatch(rf"{_NUMBER} ?(?i:{_UNIT})", text.strip()))


def has_a_name(expression: Expression) -> bool:
    return any(map(has_a_name, expression[1:])) if isinstance(expression, list) else isinstance(expression, str)
