"""What to generate."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from streamer.errors import StreamerError

FRAME_VALUES = 1 << 19  # Bounds the memory in use, whatever the stream's length.


@dataclass(frozen=True, slots=True)
class Recipe:
    """Keys take turns, each with one point per step. Events come at random, a step apart on average."""

    shape: Literal["seasonal", "clusters", "uniform", "events"] = "seasonal"
    points: int | None = 10_000  # Over all keys; None never ends.
    features: int = 3
    keys: int = 1
    seed: int = 0
    bounds: tuple[float, float] = (0.0, 100.0)
    clusters: int = 4
    period_seconds: float = 86_400.0
    step_seconds: float = 300.0
    start: datetime = datetime(2026, 1, 5, tzinfo=UTC)
    anomaly_share: float = 0.001
    anomaly_points: int = 1  # How long each anomaly lasts.

    def __post_init__(self) -> None:
        low, high = self.bounds
        if not 1e-100 < high - low < 1e100:
            raise StreamerError(f"the bounds are {low:g} and {high:g}; give finite numbers, the lower first")
        steps = (self.points or FRAME_VALUES) // self.keys
        if steps * self.step_seconds > (datetime.max.replace(tzinfo=UTC) - self.start).total_seconds():
            raise StreamerError(f"steps of {self.step_seconds:g} s pass the year 9999; use shorter ones")

    @property
    def start_microseconds(self) -> int:
        return (self.start - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
