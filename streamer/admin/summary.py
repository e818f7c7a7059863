"""What is known of a key, from its stored model. `models --json` writes it as it is."""

import math
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import msgspec

from streamer.admin.target import Target, fitted
from streamer.batch import incident_id
from streamer.detector import views
from streamer.detector.bank import Bank
from streamer.detector.table import Table
from streamer.model import pace
from streamer.rulebook import NO_TIME, SECOND, Mute, Rulebook
from streamer.settings import Settings
from streamer.settings.detection import ModelSettings
from streamer.settings.patterns import KeyPattern

EPOCH = datetime.fromtimestamp(0, UTC)


class FeatureSummary(msgspec.Struct):
    expected: float | None
    low: float | None
    high: float | None
    periods_seconds: tuple[float, ...]
    counter: bool


class OpenIncident(msgspec.Struct):
    id: str
    started: datetime | None
    features: list[str]


class KeySummary(msgspec.Struct):
    key: str
    points: int
    warming_up: bool
    last_point: datetime | None  # These three are None for points with no times.
    step_seconds: float | None
    age_seconds: float | None  # Its points times its step, so gaps do not count.
    incident: OpenIncident | None
    muted_until: datetime | None
    features: dict[str, FeatureSummary]


def summaries(settings: Settings, target: Target, pattern: KeyPattern) -> Iterator[KeySummary]:
    for journal, records in target.read():
        source = msgspec.structs.replace(settings.input, key=settings.input.key or journal.key_fields)
        rules = Rulebook(Settings(input=source), journal.mutes)
        chosen = {key: record for key, record in records.items() if pattern.matches(key, rules.labels)}
        shape = fitted(settings, [chosen])
        table = Table(shape)
        table.restore(chosen)
        for key in chosen:
            yield _summary(*table.locate(key), shape.model, rules.find(key).mute)


def _summary(bank: Bank, slot: int, shape: ModelSettings, mute: Mute | None) -> KeySummary:
    key, model, portrait = bank.keys[slot], bank.rows[slot], views.portrait(bank, slot, shape)
    head, incident = model["head"], None
    if point := int(head["opened_point"]):
        blamed = [
            name for name, blame in zip(portrait.features, model["blames"], strict=True) if blame["blamed"]
        ]
        opened = int(head["opened_time"])
        incident = OpenIncident(incident_id(key, point, opened), _moment(opened), blamed)
    timed = head["time"] != portrait.points * pace.UNTIMED
    step = round(float(head["pace"]) / SECOND, 6) if timed and head["pace"] else None
    features = {
        name: FeatureSummary(
            _known(portrait.expected[j]),
            _known(portrait.low[j]),
            _known(portrait.high[j]),
            portrait.periods_seconds[j],
            bool(model["counters"][j]["active"]),
        )
        for j, name in enumerate(portrait.features)
    }
    return KeySummary(
        key=key,
        points=portrait.points,
        warming_up=bool(head["seen"] < max(head["warm_up"], 1)),
        last_point=_moment(int(head["time"])) if timed else None,
        step_seconds=step,
        age_seconds=step and round(step * portrait.points, 3),
        incident=incident,
        muted_until=_moment(int(mute.until) * SECOND) if mute and mute.until > time.time() else None,
        features=features,
    )


def _known(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _moment(microseconds: int) -> datetime | None:
    try:
        return None if microseconds == NO_TIME else EPOCH + timedelta(microseconds=microseconds)
    except OverflowError:
        return None
