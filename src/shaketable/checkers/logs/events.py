"""The events of the log watch. The rules in core/history/events.py hold here too."""

from shaketable.core.history.events import Event


class LineLogged(Event, tag="line-logged"):
    """A service logged a line around a fault. `t` is when it was read, or its stamp if it is a container's."""

    service: str
    message: str
    host: str | None = None


class LinesSkipped(Event, tag="lines-skipped"):
    """A service logged more at this time than Shaketable keeps."""

    service: str
    host: str | None = None


LogEvent = LineLogged | LinesSkipped
