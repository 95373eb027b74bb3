"""A fault of your own: a file goes missing."""

import shaketable as st


def fault(path: str) -> st.Fault:
    return st.Fault(
        inject=["mv", path, f"{path}.hidden"],
        # Safe to repeat, and safe if the injection never happened.
        undo='[ ! -e "$ST_PATH.hidden" ] || mv "$ST_PATH.hidden" "$ST_PATH"',
        confirm=["test", "!", "-e", path],
    )
