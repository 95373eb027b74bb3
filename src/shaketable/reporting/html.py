"""Renders HTML reports. Each is one file that has no script and loads nothing from elsewhere."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from shaketable.core.printable import printable
from shaketable.core.units import plural
from shaketable.reporting import words
from shaketable.reporting.findings import anchor, ranked_causes
from shaketable.reporting.setup import setup_of
from shaketable.reporting.template_cache import TemplateCache

# A span in backticks, or a number with its unit.
_MARKED = re.compile(
    r"""(?<![\w`])`(?P<code>[^`\n]{1,300})`(?![\w`])
    | (?<![\w.,])\d[\d.,]{0,30}\ (?:[mµu]?s|min|h|d|years|[kKMGT]i?B|B)\b""",
    re.VERBOSE,
)


def prose(text: str) -> Markup:
    """A message as HTML, with code spans for its backticks. No line ends between a number and its unit.

    Every part of the text is escaped, so the only tags are those that this function adds.
    """
    text = printable(text)
    parts, end = [], 0
    for found in _MARKED.finditer(text):
        tag = Markup("<code>{}</code>") if found["code"] else Markup('<span class="unit">{}</span>')
        parts += [escape(text[end : found.start()]), tag.format(found["code"] or found[0])]
        end = found.end()
    return Markup().join([*parts, text[end:]])


def _finalize(value: Any) -> Any:
    """Make control characters visible in every text that a template prints."""
    return printable(value) if type(value) is str else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("shaketable", "."),
        bytecode_cache=TemplateCache(__file__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"duration": words.duration, "share": words.share, "plural": plural, "prose": prose}
    environment.globals |= {"anchor": anchor, "ranked_causes": ranked_causes, "setup_of": setup_of}
    return environment


def compile_templates(*folders: str) -> None:
    """Compile the templates in these folders of the package now, and not at their first use."""
    for name in _environment().list_templates(filter_func=lambda name: name.startswith(folders)):
        if name.endswith((".html", ".css")):
            _environment().get_template(name)


def render_page(template: str, **values: Any) -> str:
    """Render a template, given by its path in the package.

    One that extends page.html needs the values `summary`, `title` and `headline`.
    """
    return _environment().get_template(template).render(words=words, **values)
