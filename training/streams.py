"""Labelled streams: single series, systems of many, and tables of rows in no order."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from training import faults, normal
from training.faults import ADAPTING, AFTERMATH, NORMAL, TROUBLE, UNKNOWN, Faulty
from training.parts import Calendar, Floats, between, demand, events, maybe, noise, wander


class Stream(NamedTuple):
    kind: str
    times: NDArray[np.datetime64]
    values: Floats  # (points, features)
    feature_labels: NDArray[np.int8]  # Like `values`.
    labels: NDArray[np.int8]
    changes: NDArray[np.bool_]  # Like `values`: where a lasting change begins or ends.


def single(rng: Generator, step: int | None) -> Stream:
    calendar = Calendar(rng, step=step)
    series = Faulty(rng, calendar, normal.any_series(rng, calendar))
    # Some systems fail in the same way again and again.
    kind = (
        rng.choice(["rise", "rise", "dip", "outage"])
        if maybe(rng, 0.4) and not series.series.period
        else None
    )
    usual = faults.size(rng)
    starts = faults.starts(rng, calendar) if maybe(rng, 0.9) else np.zeros(0, int)
    for start in np.sort(rng.permutation(starts)[: 6 if series.series.period else None]):
        size = usual * between(rng, 0.8, 1.6) if kind else faults.size(rng)
        series.add(start, faults.length(rng, calendar), size, kind)
    return _finish("single", rng, calendar, [series], series.fair_labels())


def system(rng: Generator, step: int | None) -> Stream:
    """Features that mostly follow the same load. An incident shows in some of them."""
    width = int(between(rng, 2, 50)) if maybe(rng, 0.96) else 100
    calendar = Calendar(rng, longest=max(1500, min(6000, 60_000 // width)), step=step)
    count, steady = calendar.count, calendar.per_day > 5000 or maybe(rng, 0.25)
    load = np.ones(count) if steady else demand(rng, calendar)
    unforeseen = calendar.take_unforeseen()
    shaky = maybe(rng, 0.7)
    if shaky:
        load = load * np.exp(between(rng, 0.005, 0.1) * noise(rng, count))
    if maybe(rng, 0.15):
        load = load * (1.1 + np.tanh(wander(rng, count, rng.choice([0, 30])) * rng.choice([1, 1000])))
    related, glitches = rng.uniform(0.2, 1) * (shaky or not steady), maybe(rng, min(0.7, (width - 7) / 10))
    alike = normal.any_series
    if not glitches and maybe(rng, 0.6):
        alike, related = (partial(normal.gauge, plain=True), normal.gauge, normal.latency)[rng.integers(3)], 0
    members = []
    for _ in range(width):
        if maybe(rng, related):
            kind = (normal.traffic, normal.latency, normal.chatter)[rng.choice(3, p=[0.7, 0.15, 0.15])]
            series = kind(rng, calendar, load ** rng.uniform(0.5, 1.3) + rng.choice([0, 1]))
        else:
            series = alike(rng, calendar)
        members.append(Faulty(rng, calendar, series))

    labels, broad = np.zeros(count, np.int8), []
    for start in np.sort(np.concatenate([faults.starts(rng, calendar) for _ in range(2 - glitches)])):
        length, size = int(faults.length(rng, calendar) * between(rng, 1, 3)), faults.size(rng)
        length = min(length, members[0].lasting)
        hit = rng.permutation(width)[
            : 1
            if maybe(rng, 0.2 if glitches else 0.5)
            else int(between(rng, 2 + glitches * width / 10, width + 2))
        ]
        if glitches and len(hit) < 3:
            size, length = max(size, 6) * 4, max(length, 5)
        kinds = [rng.choice(["rise", "rise", "dip", "storm", "nudge", None]) for _ in range(2)]
        if width >= 8 and maybe(rng, 0.4):  # Faint in each feature, but in most of them at once.
            hit, size = rng.permutation(width)[: int(width * rng.uniform(0.4, 0.9))], between(rng, 0.6, 2)
            broad.append((start, length))
        for j in hit:
            delay = int(rng.integers(length // 4 + 1)) * maybe(rng, 0.3)
            members[j].add(
                start + delay, length - delay, size * between(rng, 0.5, 1.5), kinds[rng.integers(2)]
            )
    found = np.transpose([member.labels if glitches else member.fair_labels() for member in members])
    for label in (ADAPTING, UNKNOWN, AFTERMATH, TROUBLE):
        labels[(found == label).any(axis=1)] = label

    for start, length in broad:
        labels[start : start + length][(found[start : start + length] != NORMAL).mean(axis=1) > 0.35] = (
            TROUBLE
        )
    labels[unforeseen & (labels != TROUBLE)] = UNKNOWN
    for member in members:
        member.unforeseen |= unforeseen

    # In a large system some feature is always having a bad moment, and nobody is paged for it.
    for _ in range(int(glitches * count / between(rng, 80, 800))):
        start, length, kind = (
            int(rng.integers(count)),
            int(between(rng, 1, 4)),
            rng.choice(["rise", "rise", "dip"]),
        )
        size = between(rng, 1.2, 20)
        if maybe(rng, 0.3):
            length, size = int(between(rng, 4, 100)), between(rng, 1.2, 6)
            kind = rng.choice([kind, "nudge", "storm"])
        first = rng.integers(width)
        for member in members[first : first + rng.choice([1, 1, 1, 2])]:
            member.add(start, length, size, kind)
    return _finish("glitchy" if glitches else "system", rng, calendar, members, labels)


def linked(rng: Generator, step: int | None) -> Stream:
    """A few features that share a cause or a mode. A fault may leave each within its own range."""
    width, calendar = int(between(rng, 2, 7)), Calendar(rng, longest=4000, step=step)
    count, span = calendar.count, rng.choice([0, 0, between(rng, 2, 100)])
    cause = (
        wander(rng, count, span),
        np.tanh(wander(rng, count, span)),
        np.digitize(wander(rng, count, span), np.sort(rng.uniform(-1, 1, rng.integers(1, 3)))) * 1.0,
    )[rng.integers(3)]
    courses = [8 + rng.choice([-1, 1]) * cause for _ in range(width)]
    grain = between(rng, 0.01, 0.1)
    members = [
        Faulty(rng, calendar, normal.Series(course + grain * noise(rng, count, 0.1), course))
        for course in courses
    ]
    labels = np.zeros(count, np.int8)
    for start in rng.integers(count // 4, count, size=rng.integers(1, 5)):
        span, other = slice(start, start + int(between(rng, 1, 20))), rng.integers(count)
        between_modes = len(np.unique(cause)) < 4 and maybe(rng, 0.5)
        for member in members if between_modes else members[rng.integers(width) :][:1]:
            course = member.series.course
            change = (course[other] - course[span]) * (0.5 if between_modes else 1)
            member.values[span] += change
            shows = np.abs(change) > 15 * grain
            if between_modes:
                shows &= np.abs(course[span] + change - course[:, None]).min(axis=0) > 0.2
            labels[span] = member.labels[span] = np.where(shows, TROUBLE, UNKNOWN)
        for member in members:
            member.labels[span] = np.where(member.labels[span], member.labels[span], UNKNOWN)
    return _finish("linked", rng, calendar, members, labels)


def table(rng: Generator) -> Stream:
    """Rows from a few groups. The odd ones are scattered, or form a small group of their own."""
    width, groups = int(between(rng, 2, 60)), int(between(rng, 1, 8))
    count, hidden = int(between(rng, 1000, max(1500, 50_000 / width))), int(between(rng, 1, width + 1))
    mixing = rng.normal(size=(hidden, width)) / np.sqrt(hidden)
    centres = rng.normal(0, between(rng, 0.5, 8), (groups, hidden))
    group = rng.choice(groups, count, p=rng.dirichlet(np.full(groups, 6)))
    hiddens = (
        centres[group] + rng.normal(size=(count, hidden)) * np.exp(rng.normal(0, 0.25, (groups, 1)))[group]
    )
    values = hiddens @ mixing + between(rng, 0.1, 1) * rng.normal(size=(count, width)) * np.exp(
        rng.uniform(0, 0.4) * rng.normal(size=(count, 1))
    )
    values = (values - values.mean(axis=0)) / values.std(axis=0)

    odd = rng.random(count) < between(rng, 0.004, 0.1)
    push = rng.normal(size=(1 if maybe(rng, 0.8) else odd.sum(), width))
    push = (
        push[:, :hidden] @ mixing
        if maybe(rng, 0.6)
        else push * (rng.random(width) < rng.uniform(0.2, 1)) + 1e-3
    )
    push *= between(rng, 1.1, 2.5) * (2 + np.sqrt(width)) / np.linalg.norm(push, axis=1, keepdims=True)
    values[odd] = values[odd] * rng.uniform(0.1, 1.2) + push * np.exp(
        rng.uniform(0, 0.3) * rng.normal(size=(odd.sum(), 1))
    )
    for j in np.flatnonzero(rng.random(width) < rng.choice([0, 0.3])):  # Errors of measurement.
        values[:, j] += (rng.random(count) < between(rng, 0.001, 0.02)) * rng.normal(0, 4, count)
    for j in np.flatnonzero(rng.random(width) < rng.random()):
        values[:, j] = (
            np.exp(rng.uniform(0.2, 0.9) * values[:, j]) if maybe(rng, 0.7) else values[:, j] > rng.normal()
        )
    unknown = np.full(values.shape, UNKNOWN, np.int8)
    unknown[~odd] = NORMAL
    return Stream(
        "table", np.full(count, "NaT", "datetime64[us]"), values, unknown, odd.astype(np.int8), unknown > 0
    )


def _finish(
    kind: str, rng: Generator, calendar: Calendar, members: list[Faulty], labels: NDArray[np.int8]
) -> Stream:
    """Give the features units, and lose some points."""
    columns = []
    for member in members:
        values = member.values.cumsum() if member.series.total else member.values
        columns.append(values - np.median(values) * rng.uniform(0.5, 1.5) if maybe(rng, 0.3) else values)
    kept = np.ones(calendar.count, bool)
    if calendar.timed and maybe(rng, 0.3):
        kept = (
            events(
                rng,
                calendar.count,
                between(rng, 500, 5000),
                between(rng, 2, 0.5 * min(calendar.per_day, 1000) + 3),
                0,
            )
            == 0
        )
        kept &= rng.random(calendar.count) > rng.choice([0, 0, 0.02])
    onsets = np.flatnonzero(np.diff(labels == TROUBLE, prepend=False) & (labels == TROUBLE))
    for onset in onsets[
        rng.random(len(onsets)) < 0.04 * calendar.timed
    ]:  # A failing system may go quiet first.
        kept[max(onset - int(between(rng, 9, 200)), 0) : onset] = False
    kept[:50] = True
    feature_labels = np.transpose([member.fair_labels() for member in members])
    values = np.transpose(columns).astype(float)
    if len(members) > 1 and maybe(rng, 0.2):  # A feature that comes late, and values that go missing.
        late, comes = rng.integers(len(members)), rng.integers(calendar.count // 2)
        values[:comes, late], values[rng.random(values.shape) < rng.choice([0, 0.05])] = np.nan, np.nan
        labels = np.where(
            (feature_labels[:, late] != NORMAL) & (np.arange(len(labels)) < comes + 100), UNKNOWN, labels
        )
    times = (calendar.seconds * 10**6).astype("datetime64[us]")
    times = times if calendar.timed else np.full_like(times, "NaT")
    changes = (
        np.diff(np.transpose([member.changes for member in members]).cumsum(axis=0)[kept], axis=0, prepend=0)
        > 0
    )
    return Stream(kind, times[kept], values[kept], feature_labels[kept], labels[kept], changes)


def stream(seed: int, wide_share: float, timed: bool = True) -> Stream:
    """Even with `timed`, a few streams have no times. Without it, many are tables."""
    rng, step = np.random.default_rng(seed), None if timed else 0
    if not maybe(rng, wide_share):
        return single(rng, step)
    if not timed and maybe(rng, 0.5):
        return table(rng)
    return (system if maybe(rng, 0.7) else linked)(rng, step)
