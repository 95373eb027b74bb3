"""Reads the docstrings under the keys of a section, which describe them in the JSON Schema.

pydantic's `use_attribute_docstrings` does the same for every class at import, which is a fifth of a command's start.
"""

import ast
import inspect
import textwrap
from functools import cache
from itertools import pairwise


def key_docs(section: type) -> dict[str, str]:
    """The docstring of each attribute that has one, by its name. Inherited attributes are included."""
    docs: dict[str, str] = {}
    for each in reversed(section.__mro__):
        if attributes := inspect.get_annotations(each):
            docs = {name: text for name, text in docs.items() if name not in attributes} | _own_docs(each)
    return docs


@cache
def _own_docs(section: type) -> dict[str, str]:
    try:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(section))).body
    except (OSError, TypeError, SyntaxError):  # The class was made at run time, or installed without its source.
        return {}
    assert isinstance(definition, ast.ClassDef)
    docs = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                docs[name] = inspect.cleandoc(text)
    return docs
