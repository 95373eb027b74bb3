"""Gives each operation a name of its own, which can be a YAML key and be matched by a glob."""

import re
from collections import Counter
from collections.abc import Sequence

LONGEST_NAME = 150

_YAML_WORDS = ("true", "false", "null")


def operation_names(operations: Sequence[tuple[str, str, str]]) -> list[str]:
    """The names for (operationId, method, path). Operations that share an id are all named by method and path.

    So a name does not pass to another operation when the spec is put in another order.
    """
    written = [_plain(each[0]) for each in operations]
    uses = Counter(written)
    taken = {name for name in written if name and uses[name] == 1}
    names = list(written)
    clashes: Counter[str] = Counter()
    for index in sorted(range(len(operations)), key=lambda each: operations[each][1:]):
        if written[index] and uses[written[index]] == 1:
            continue
        _, method, path = operations[index]
        words = re.findall(r"[^\W_]+", path.replace("{", "/by/"))
        name = stem = "_".join([method.lower(), *(words or ["root"])])[:LONGEST_NAME]
        while name in taken:
            clashes[stem] += 1
            name = f"{stem}_{clashes[stem] + 1}"
        taken.add(name)
        names[index] = name
    return names


def _plain(operation_id: str) -> str:
    name = re.sub(r"[^\w.-]+", "_", operation_id[:LONGEST_NAME]).strip("_.-")
    if name[:1].isdigit() or name.lower() in _YAML_WORDS:
        return f"operation_{name}"
    return name
