"""The part of `[input]` that turns events into points."""

from streamer.settings.measures import Measure, parse
from streamer.settings.section import Section
from streamer.settings.times import duration

MAX_MEASURES = 64
MAX_SECONDS = 366 * 86_400
LATENESS_SECONDS = 10.0, 300.0  # By default half a window, within these. Waiting longer delays each alert.

Span = str | float | None  # Such as "1m", or seconds.


class Windowing(Section):
    window: Span = None
    measures: tuple[str, ...] = ()  # With none, the count and each numeric field's mean.
    lateness: Span = None
    forget_after: Span = None  # How long a silent key's windows go on.

    def __post_init__(self) -> None:
        for name, least in (("window", 0.001), ("lateness", 0), ("forget_after", 0)):
            value = getattr(self, name)
            try:
                fits = value is None or least <= _seconds(value) <= MAX_SECONDS
            except ValueError:
                fits = False
            if not fits:
                raise ValueError(
                    f"{name} is {value!r}; use a duration up to a year, such as 30s, 5m, 1h or 1d"
                )
        for name in ("measures", "lateness", "forget_after") if self.window is None else ():
            if getattr(self, name) not in (None, ()):
                raise ValueError(f"{name} is set, but there is no window; add one, as with --window 1m")
        if len(self.measures) > MAX_MEASURES:
            raise ValueError(f"measures has {len(self.measures)} items; use up to {MAX_MEASURES}")
        for text in self.measures:
            try:
                parse(text)
            except ValueError as error:
                raise ValueError(f"measures has {text!r}; {error}") from None

    @property
    def window_seconds(self) -> float:
        return _seconds(self.window or 0)

    @property
    def lateness_seconds(self) -> float:
        least, most = LATENESS_SECONDS
        return (
            min(max(self.window_seconds / 2, least), most)
            if self.lateness is None
            else _seconds(self.lateness)
        )

    @property
    def forget_seconds(self) -> float | None:
        return None if self.forget_after is None else _seconds(self.forget_after)

    @property
    def parsed_measures(self) -> list[Measure]:
        return list(map(parse, dict.fromkeys(map(str.strip, self.measures)))) if self.measures else []

    @property
    def measure_names(self) -> list[str]:
        """For people. Empty with no window."""
        default = ["count", "each number's mean"] if self.window else []
        return [measure.name for measure in self.parsed_measures] or default

    @property
    def number_fields(self) -> set[str]:
        return {each.field for each in self.parsed_measures if each.field and not each.reads_text}

    @property
    def text_fields(self) -> set[str]:
        return {each.field for each in self.parsed_measures if each.reads_text}


def _seconds(span: str | float) -> float:
    return duration(span.strip()) if isinstance(span, str) else span
