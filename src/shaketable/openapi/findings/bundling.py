"""Copies definitions out of Shaketable's own modules, so that a script can do without them."""

import ast
import inspect
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import groupby

from shaketable.openapi import steps
from shaketable.openapi.findings import script_helpers
from shaketable.openapi.values import encoding


@dataclass(frozen=True)
class SourceDefinition:
    """The text of a top-level function, class or constant, and the names that it uses."""

    source: str
    uses: frozenset[str]


@cache
def _library() -> tuple[dict[str, SourceDefinition], dict[str, str]]:
    """The definitions by name, and for each imported name its statement without the names that follow `import`."""
    definitions: dict[str, SourceDefinition] = {}
    imports: dict[str, str] = {}
    for module in (steps, encoding, script_helpers):
        source = inspect.getsource(module)
        lines = source.split("\n")
        for node in ast.parse(source).body:
            if isinstance(node, ast.Import):
                imports |= {alias.name.split(".")[0]: f"import {alias.name}" for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not str(node.module).startswith("shaketable"):
                imports |= {alias.name: f"from {node.module} import" for alias in node.names}
            elif name := _defined_by(node):
                first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
                definitions[name] = SourceDefinition("\n".join(lines[first - 1 : node.end_lineno]), _used_by(node))
    return definitions, imports


def reserved_names() -> set[str]:
    definitions, imports = _library()
    return {*definitions, *imports}


def bundle_for(code: str) -> tuple[str, str]:
    """The imports and the definitions that the code needs, other than those that it has itself."""
    definitions, imports = _library()
    tree = ast.parse(code)
    own = {_defined_by(node) for node in tree.body}
    needed: set[str] = set()
    waiting = list(_used_by(tree))
    while waiting:
        name = waiting.pop()
        if name not in needed and name not in own:
            needed.add(name)
            waiting += definitions[name].uses if name in definitions else ()
    names_by_statement = defaultdict(list)
    for name in sorted(needed & imports.keys()):
        names_by_statement[imports[name]].append(name)
    plain = sorted(each for each in names_by_statement if each.startswith("import"))
    named = sorted(f"{each} {', '.join(names)}" for each, names in names_by_statement.items() if each not in plain)
    sources = [each.source for name, each in definitions.items() if name in needed]
    # Neighbouring constants need no empty lines between them.
    blocks = [("\n\n\n" if is_long else "\n").join(run) for is_long, run in groupby(sources, lambda each: "\n" in each)]
    return "\n".join([*plain, *named]), "\n\n\n".join(blocks)


def _defined_by(node: ast.stmt) -> str | None:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return None


def _used_by(node: ast.AST) -> frozenset[str]:
    return frozenset(each.id for each in ast.walk(node) if isinstance(each, ast.Name))
