"""The report: one HTML file with no script, which loads nothing from anywhere."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from shaketable.analysis import requirements
from shaketable.analysis.campaign import Analysis
from shaketable.reports import words
from shaketable.reports.chart import render_chart
from shaketable.system.printable import printable
from shaketable.system.units import plural


def _finalize(value: Any) -> Any:
    return printable(value) if type(value) is str else value


def render_html(analysis: Analysis) -> str:
    environment = Environment(
        loader=PackageLoader("shaketable", "reports/templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"duration": words.duration, "share": words.share, "plural": plural}
    summary = analysis.summary
    charts = {
        scenario.name: Markup(render_chart(scenario, analysis.timelines[scenario.name]))
        for scenario in summary.scenarios
        if any(found.calls for found in scenario.operations.values())
    }
    operations = list(dict.fromkeys(name for scenario in summary.scenarios for name in scenario.operations))
    return environment.get_template("report.html").render(
        summary=summary, charts=charts, operations=operations, words=words, requirements=requirements
    )
