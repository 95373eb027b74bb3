"""The part of JavaScript that guards and actions use: variables, numbers, text, truth values and operators.

It has no calls, no members and no loops, so a model's text can only ever compute a value.
"""

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from shaketable.readers.graphwalker.drawing import Place
from shaketable.system.errors import InputError

Values = dict[str, Any]
Code = Callable[[Values], Any]
GLOBAL = "global."
_DEEPEST = 40
_MOST_TOKENS = 500
_LONGEST_TEXT = 1000
_TOKEN = re.compile(
    r"""\s+|//[^\n]*|/\*.*?\*/
    |(?P<number>\d+\.?\d*|\.\d+)
    |(?P<text>"[^"\\\n]*"|'[^'\\\n]*')
    |(?P<name>(?:global\.)?(?:[^\W\d]|\$)[\w$]*)
    |(?P<sign>===|!==|\+\+|--|&&|\|\||[-+*/%=!<>]=|[-+*/%=!<>();?:,])
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": None}
_STATEMENTS = ("if", "for", "while", "function", "new", "return")


def _number(value: Any) -> float:
    try:
        return float(value or 0)
    except ValueError:
        return math.nan


def _tidy(value: float) -> float:
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else "null" if value is None else str(value)


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, str) or isinstance(right, str):
        return (_text(left) + _text(right))[:_LONGEST_TEXT]
    return _tidy(_number(left) + _number(right))


def _divide(left: float, right: float) -> float:
    return left / right if right else left * math.inf


def _remainder(left: float, right: float) -> float:
    return math.fmod(left, right) if right and math.isfinite(left) else math.nan


def _sum(work: Callable[[float, float], float]) -> Callable[[Any, Any], Any]:
    return lambda left, right: _tidy(work(_number(left), _number(right)))


def _compare(work: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda a, b: work(a, b) if isinstance(a, str) and isinstance(b, str) else work(_number(a), _number(b))


def _same(left: Any, right: Any) -> bool:
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def is_true(value: Any) -> bool:
    return bool(value) and value == value


_BINARY: dict[str, tuple[int, Callable[[Any, Any], Any] | None]] = {
    "||": (1, None),
    "&&": (2, None),
    "==": (3, _compare(operator.eq)),
    "!=": (3, _compare(operator.ne)),
    "===": (3, _same),
    "!==": (3, lambda left, right: not _same(left, right)),
    "<": (4, _compare(operator.lt)),
    "<=": (4, _compare(operator.le)),
    ">": (4, _compare(operator.gt)),
    ">=": (4, _compare(operator.ge)),
    "+": (5, _add),
    "-": (5, _sum(operator.sub)),
    "*": (6, _sum(operator.mul)),
    "/": (6, _sum(_divide)),
    "%": (6, _sum(_remainder)),
}


@dataclass
class Program:
    statements: list[Code] = field(default_factory=list)
    # For each statement, the variables that it reads and those that it sets.
    uses: list[tuple[set[str], set[str]]] = field(default_factory=list)

    def __call__(self, values: Values) -> Any:
        result = True
        for statement in self.statements:
            result = statement(values)
        return result


def compile_text(text: str, scope: str, place: Place) -> Program:
    """Variables are named `scope` and their name. As in GraphWalker, one `global.` makes the whole text global."""
    return _Parser(text, GLOBAL if GLOBAL in text else scope, place).program()


class _Parser:
    def __init__(self, text: str, scope: str, place: Place) -> None:
        self._text, self._scope, self._place = text, scope, place
        self._tokens = [(found.lastgroup, found[0]) for found in _TOKEN.finditer(text) if found.lastgroup][::-1]
        self._reads: set[str] = set()
        self._sets: set[str] = set()
        self._taken = 0

    def program(self) -> Program:
        program = Program()
        while self._tokens:
            if self._accept(";", ",", "var", "let", "const"):
                continue
            self._reads, self._sets, self._taken = set(), set(), 0
            program.statements.append(self._expression(0))
            program.uses.append((self._reads, self._sets))
            # A line end may stand for a semicolon, so a name may follow at once.
            if self._tokens and self._peek() not in ";," and (self._tokens[-1][0] != "name" or "\n" not in self._text):
                raise self._error(f"'{self._peek()}'")
        return program

    def _error(self, what: str) -> InputError:
        remedy = "Guards and actions may use variables, numbers, text, true, false and operators, but no calls."
        return self._place.error(f"Cannot read {what} in '{' '.join(self._text.split())[:100]}'.", remedy)

    def _peek(self, ahead: int = 1) -> str:
        return self._tokens[-ahead][1] if len(self._tokens) >= ahead else ""

    def _next(self) -> tuple[str | None, str]:
        self._taken += 1
        if not self._tokens or self._taken > _MOST_TOKENS:
            raise self._error(f"more than {_MOST_TOKENS} words in a statement" if self._tokens else "the end")
        return self._tokens.pop()

    def _accept(self, *words: str) -> str | None:
        return self._tokens.pop()[1] if self._peek() in words else None

    def _expect(self, word: str) -> None:
        if (found := self._next()[1]) != word:
            raise self._error(f"'{found}'")

    def _variable(self) -> str:
        kind, word = self._next()
        if kind != "name" or word in _CONSTANTS or word in _STATEMENTS:
            raise self._error(f"'{word}'")
        return self._scope + word.removeprefix(GLOBAL)

    def _expression(self, depth: int) -> Code:
        if self._peek(2) in ("=", "+=", "-=", "*=", "/=", "%="):
            name, sign = self._variable(), self._next()[1]
            return self._assign(name, sign[:-1], self._expression(self._deeper(depth)))
        condition = self._binary(1, depth)
        if not self._accept("?"):
            return condition
        then = self._expression(self._deeper(depth))
        self._expect(":")
        otherwise = self._expression(self._deeper(depth))
        return lambda values: then(values) if is_true(condition(values)) else otherwise(values)

    def _deeper(self, depth: int) -> int:
        if depth >= _DEEPEST:
            raise self._error(f"more than {_DEEPEST} levels")
        return depth + 1

    def _assign(self, name: str, sign: str, value: Code, *, gives_old: bool = False) -> Code:
        work = _BINARY[sign][1] if sign else None
        self._sets.add(name)
        self._reads |= {name} if sign else set()

        def assign(values: Values) -> Any:
            old = values.get(name)
            values[name] = work(old, value(values)) if work else value(values)
            return old if gives_old else values[name]

        return assign

    def _binary(self, least: int, depth: int) -> Code:
        code = self._unary(depth)
        while _BINARY.get(self._peek(), (0, None))[0] >= least:
            sign = self._next()[1]
            code = _join(sign, code, self._binary(_BINARY[sign][0] + 1, depth))
        return code

    def _unary(self, depth: int) -> Code:
        if sign := self._accept("++", "--"):
            return self._assign(self._variable(), sign[0], lambda values: 1)
        if sign := self._accept("!", "-", "+"):
            inner, factor = self._unary(self._deeper(depth)), -1 if sign == "-" else 1
            if sign == "!":
                return lambda values: not is_true(inner(values))
            return lambda values: _tidy(factor * _number(inner(values)))
        if self._accept("("):
            inner = self._expression(self._deeper(depth))
            self._expect(")")
            return inner
        if self._tokens and (self._tokens[-1][0] in ("number", "text") or self._peek() in _CONSTANTS):
            kind, word = self._next()
            constant = _tidy(float(word)) if kind == "number" else word[1:-1] if kind == "text" else _CONSTANTS[word]
            return lambda values: constant
        name = self._variable()
        if sign := self._accept("++", "--"):
            return self._assign(name, sign[0], lambda values: 1, gives_old=True)
        self._reads.add(name)
        return lambda values: values.get(name)


def _join(sign: str, left: Code, right: Code) -> Code:
    if work := _BINARY[sign][1]:
        return lambda values: work(left(values), right(values))
    return lambda values: first if is_true(first := left(values)) == (sign == "||") else right(values)
