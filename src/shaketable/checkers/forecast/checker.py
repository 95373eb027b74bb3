"""The forecast, as the registry knows it. It is registered under the name of its key, `model`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from shaketable.checkers.base import BuiltInChecker
from shaketable.config.reading import ReadContext, ReadsCampaign

if TYPE_CHECKING:
    from markupsafe import Markup

    from shaketable.checkers.analysis import Analysis
    from shaketable.checkers.forecast.events import Forecast
    from shaketable.checkers.forecast.model import AvailabilityModel
    from shaketable.engine.runner import Runner


class ForecastChecker(BuiltInChecker, ReadsCampaign):
    """An availability model, for a forecast from what is measured."""

    methods = ("run",)

    def options_type(self) -> Any:
        from shaketable.config.fields import Text

        return Text

    def event_types(self) -> Any:
        from shaketable.checkers.forecast.events import ModelNamed, Solved

        return ModelNamed | Solved

    def read(self, section: str, context: ReadContext) -> AvailabilityModel | None:
        if not section:
            return None
        from shaketable.checkers.forecast.options import read_campaign_model

        return read_campaign_model(context.calls, section, context.campaign.scenarios)

    def start(self, runner: Runner, options: AvailabilityModel) -> None:
        from shaketable.checkers.forecast.events import ModelNamed

        runner.recorder.record(ModelNamed(runner.recorder.now(), options))

    def judge(self, analysis: Analysis) -> Mapping[str, Any]:
        from shaketable.checkers.forecast.events import ModelNamed

        named = analysis.index.last(ModelNamed)
        return {"forecast": None if named is None else _forecast(named.model, analysis)}

    def text_lines(self, analysis: Analysis) -> list[str]:
        from shaketable.checkers.forecast.report import text_lines

        forecast = analysis.summary_keys["forecast"]
        return [] if forecast is None else text_lines(forecast)

    def html(self, analysis: Analysis) -> Markup | None:
        from shaketable.checkers.forecast.report import html_section

        forecast = analysis.summary_keys["forecast"]
        return None if forecast is None else html_section(forecast)


def _forecast(model: AvailabilityModel, analysis: Analysis) -> Forecast | None:
    from shaketable.checkers.forecast.analysis import forecast
    from shaketable.checkers.forecast.measures import Unmeasured
    from shaketable.maths.markov.chains import NotConverged

    try:
        return forecast(model, analysis.scenarios, analysis.diagnostics)
    except (Unmeasured, NotConverged) as why:
        analysis.diagnostics.add("doubt", "no-forecast", f"There is no forecast. {why}")
        return None
