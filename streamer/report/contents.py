"""Decides what the page shows: which keys, which features, and how many points of each."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from typing import Any, NamedTuple

import numpy as np

from streamer import wording
from streamer.detector.scorer import Scorer
from streamer.detector.views import Portrait
from streamer.errors import StreamerError
from streamer.logs import printable
from streamer.offline.replay import Replay, open_state
from streamer.report import model
from streamer.report.recording import Recording
from streamer.report.series import KeySeries
from streamer.rulebook import Rulebook
from streamer.settings import Settings
from streamer.sources import Source
from streamer.status import Status

MAX_FEATURES = 12  # Drawn for one key.
MAX_SPARE_FEATURES = 60  # Besides, as its incidents name them.
PAGE_POINTS = 180_000  # Over all lines, anomalies aside. Trades detail on zooming for the page's size.
LINE_POINTS = (600, 50_000)  # The least and the most that one line gets of those.
SAMPLE_NORMAL, SAMPLE_ANOMALOUS = 800, 150  # Points drawn among the clusters.


class Selection(NamedTuple):
    max_keys: int
    keys: Sequence[str] = ()  # Drawn in place of the worst.


class Contents(NamedTuple):
    overview: dict[str, Any]
    keys: list[dict[str, Any]]  # The page parses each only when it is shown.


def of_source(source: Source, status: Status, selection: Selection) -> tuple[Recording, Contents]:
    """Score the source. A key's stored model is drawn if it has one, else the one that the source gave."""
    settings = source.settings
    with closing(Replay(source, status)) as replay:
        recording = Recording(replay.results(expected=True))
        scorer = replay.scorer
        in_memory = set(scorer.keys())

    def portrait(key: str) -> tuple[Portrait, str] | None:
        if store and (stored := store.fetch([key])):
            return _viewer(settings, stored).portrait(key), "as stored"
        return (scorer.portrait(key), "at the end of the input") if key in in_memory else None

    with open_state(settings) if settings.state.dir else nullcontext() as store:
        drawn = of_recording(recording, portrait, settings, selection, status)
    return recording, drawn


def of_recording(
    recording: Recording,
    portrait: Callable[[str], tuple[Portrait, str] | None],
    settings: Settings,
    selection: Selection,
    status: Status,
) -> Contents:
    names = recording.keys
    peaks = np.full(len(names), np.nan)
    np.fmax.at(peaks, recording.key, recording.score)
    anomalies = np.bincount(recording.key[recording.anomaly], minlength=len(names))
    incidents = np.bincount(recording.incident_keys, minlength=len(names))
    chosen = _choose(
        names, np.lexsort((-anomalies, -np.nan_to_num(peaks, nan=-1), incidents == 0)), selection
    )
    lines = len(chosen) * (min(len(recording.features), MAX_FEATURES) + 1)
    budget = int(np.clip(PAGE_POINTS // lines, *LINE_POINTS))
    index = [
        {
            "name": printable(names[key]),
            "points": int(recording.points_by_key[key]),
            "incidents": int(incidents[key]),
            "peak": float(peaks[key]),
        }
        for key in chosen
    ]
    figures = [
        *_sizes(len(recording.key), len(names), len(recording.features)),
        ("Anomalous points", f"{anomalies.sum():,}"),
        ("Incidents", f"{incidents.sum():,}"),
        ("Open at the end", f"{sum(not incident.resolved for incident in recording.incidents):,}"),
    ]
    overview = {
        "figures": figures,
        "period": _period(recording.times),
        "notices": list(_notices(recording, status)),
        "index": index,
        "indexNote": _index_note("Worst first", len(chosen), len(names)),
    }
    rules, keys = Rulebook(settings), []
    for key in chosen:
        keys.append(_describe(recording, key, portrait(names[key]), budget))
        keys[-1]["series"]["threshold"] = rules.find(names[key]).profile.alerts.threshold
    return Contents(overview, keys)


def _notices(recording: Recording, status: Status) -> Iterator[str]:
    """What would make "no incidents" mean less than it seems to."""
    if status.rejected:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in status.rejected.most_common())
        skipped = wording.count(status.rejected.total(), "record")
        yield f"Skipped {skipped} ({reasons}); streamer check shows why."
    unscored = len(recording.keys) - len(np.unique(recording.key[~np.isnan(recording.score)]))
    if unscored == len(recording.keys):
        yield "Nothing was scored, so no incident could be found: the input ended during the warm-up."
    elif unscored:
        yield f"Nothing was scored for {wording.count(unscored, 'key')}, with too few points to warm up."


@np.errstate(all="ignore")
def of_state(settings: Settings, selection: Selection) -> Contents:
    names, points, features = [], [], set[str]()
    with open_state(settings) as store:
        for chunk in store.chunks():
            viewer = _viewer(settings, chunk)
            for name in chunk:
                portrait = viewer.portrait(name)
                names.append(name)
                points.append(portrait.points)
                features.update(portrait.features)
        if not names:
            raise StreamerError(f"state.dir is {settings.state.dir!r}, which holds no models yet")
        chosen = _choose(names, np.argsort(-np.array(points), kind="stable"), selection)
        viewer = _viewer(settings, store.fetch([names[key] for key in chosen]))
    overview = {
        "figures": _sizes(sum(points), len(names), len(features)),
        "period": "Stored models",
        "index": [{"name": printable(names[key]), "points": points[key]} for key in chosen],
        "indexNote": _index_note("Busiest first", len(chosen), len(names)),
    }
    keys = []
    for key in chosen:
        portrait = viewer.portrait(names[key])
        no_points = model.Sampled(np.empty((0, len(portrait.features))), np.empty(0, np.bool_), [])
        keys.append({"model": _model(portrait, "as stored", portrait.features[:MAX_FEATURES], no_points)})
    return Contents(overview, keys)


def _viewer(settings: Settings, records: Mapping[str, bytes]) -> Scorer:
    """A scorer that holds just these few models, so it need evict none."""
    viewer = Scorer(settings)
    viewer.max_bytes = sys.maxsize
    viewer.load(records)
    return viewer


def _choose(names: list[str], ranking: np.ndarray, selection: Selection) -> list[int]:
    if not selection.keys:
        return ranking[: selection.max_keys].tolist()
    if unknown := set(selection.keys) - set(names):
        raise StreamerError(
            f"--show is {min(unknown)!r}, but there is no such key; they look like {names[0]!r}"
        )
    return [key for key in ranking.tolist() if names[key] in selection.keys]


@np.errstate(all="ignore")  # Values near the largest float overflow, and become gaps on the page.
def _describe(recording: Recording, key: int, found: tuple[Portrait, str] | None, budget: int) -> dict:
    series = KeySeries(recording, key)
    features = series.most_blamed(found[0].features if found else recording.features)
    shown = features[:MAX_FEATURES]
    spare = [name for name in series.blamed_in_table() if name not in shown][:MAX_SPARE_FEATURES]
    described = series.describe(shown, spare, budget)
    if len(features) > (drawn := len(shown) + len(spare)):
        described["notes"].append(f"These are the {drawn} features most to blame, of {len(features):,}.")
    if not found:  # It was evicted under the memory cap.
        return {"series": described}
    portrait, origin = found
    anomaly = recording.anomaly[series.rows]
    parts = _sample(series.rows[~anomaly], SAMPLE_NORMAL), _sample(series.rows[anomaly], SAMPLE_ANOMALOUS)
    sample = np.sort(np.concatenate(parts))
    marked = recording.anomaly[sample]
    captions = [
        [wording.moment(recording.times[row], recording.offsets[row]), f"score {recording.score[row]:.1f}"]
        + [wording.explanation([reason]) for reason in recording.why(row)]
        for row in sample[marked].tolist()
    ]
    points = model.Sampled(recording.values(sample, portrait.features)[0], marked, captions)
    shown = shown or list(portrait.features[:MAX_FEATURES])
    return {"series": described, "model": _model(portrait, origin, shown, points)}


def _sample(rows: np.ndarray, size: int) -> np.ndarray:
    """At random, since even steps could fall in with a season."""
    return np.random.default_rng(0).choice(rows, min(len(rows), size), replace=False)


def _model(
    portrait: Portrait, origin: str, shown: Sequence[str], points: model.Sampled
) -> dict[str, Any] | None:
    if not (portrait.features and portrait.masses.any()):
        return None
    return {
        "origin": f"The model {origin}, after {wording.count(portrait.points, 'point')}.",
        "features": [printable(name) for name in shown],
        "clusters": model.clusters(portrait, shown, points),
        "map": model.self_organising_map(portrait, shown),
        "anomalyCells": model.nearest_cells(portrait, points),
    }


def _sizes(points: int, keys: int, features: int) -> list[tuple[str, str]]:
    return [("Points", f"{points:,}"), *[("Keys", f"{keys:,}")] * (keys > 1), ("Features", f"{features:,}")]


def _period(times: np.ndarray) -> str:
    known = times[~np.isnat(times)]
    return f"{wording.moment(known.min(), 0)} to {wording.moment(known.max(), 0)} UTC" if len(known) else ""


def _index_note(order: str, drawn: int, keys: int) -> str:
    return f"{order}." if drawn == keys else f"{order}: {drawn:,} of {keys:,}. See --max-keys and --show."
