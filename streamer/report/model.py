"""One key's model as pictures: its clusters, and its map."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer import wording
from streamer.detector.views import Portrait
from streamer.logs import printable
from streamer.report.recording import Floats

RARE_SHARE = 0.01  # A cluster with less is too slight to be called normal.


class Sampled(NamedTuple):
    """Some of a key's points, to draw among its model."""

    values: Floats  # (points, the portrait's features)
    anomaly: NDArray[np.bool_]
    captions: list[list[str]]  # Lines for each anomaly.

    def filled(self, portrait: Portrait) -> Floats:
        return np.where(np.isnan(self.values), portrait.mean, self.values)


def clusters(portrait: Portrait, shown: Sequence[str], points: Sampled) -> dict[str, Any]:
    """The centres in use among the points."""
    used = np.flatnonzero(portrait.masses > 0)
    used = used[np.argsort(-portrait.masses[used], kind="stable")]
    centres, shares = portrait.centres[used], portrait.masses[used] / portrait.masses.sum()
    present = ~np.isnan(points.values).all(axis=1) | points.anomaly
    both = np.concatenate([centres, points.filled(portrait)[present]])
    is_anomaly = points.anomaly[present]
    views = []
    for dimensions in (2, 3) if len(portrait.features) > 2 else (2,):
        axes, places = project(portrait, both, dimensions)
        if dimensions == 3:
            axes, places = _near_zero(axes, places)
        sample = places[len(used) :]
        views.append(
            {
                "axes": axes,
                "projected": len(portrait.features) > dimensions,
                "centres": places[: len(used)].T.tolist(),
                "normal": _rounded(sample[~is_anomaly].T),
                "anomalous": _rounded(sample[is_anomaly].T),
            }
        )
    columns = [portrait.features.index(name) for name in shown]
    return {
        "numbers": used.tolist(),
        "shares": shares.tolist(),
        "centres": [[wording.number(value, 5) for value in row] for row in centres[:, columns].tolist()],
        "rare": (shares < RARE_SHARE).tolist(),
        "captions": points.captions,
        "views": views,
    }


def project(portrait: Portrait, points: Floats, dimensions: int) -> tuple[list[str], Floats]:
    """Axis titles and coordinates: the features if they fit, else the prototypes' principal components."""
    names = [printable(name) for name in portrait.features]
    if len(names) <= dimensions:
        return names, points
    prototypes = np.concatenate([portrait.centres, portrait.map.reshape(-1, len(names))])
    weights = np.sqrt(np.r_[portrait.masses, portrait.hits.ravel()])
    _, spreads, directions = np.linalg.svd(
        weights[:, None] * _standardised(portrait, prototypes), full_matrices=False
    )
    shares = spreads**2 / (np.sum(spreads**2) or 1)
    titles = []
    for number, direction in enumerate(directions[:dimensions]):
        leader = np.abs(direction).argmax()
        direction *= np.sign(direction[leader])
        titles.append(f"PC{number + 1} ({shares[number]:.0%}), led by {names[leader]}")
    return titles, _standardised(portrait, points) @ directions[:dimensions].T


def _near_zero(axes: list[str], places: Floats) -> tuple[list[str], Floats]:
    """WebGL has single precision, so an axis of values like 1e9 ± 1 shows their change from a base."""
    low = np.floor(places.min(axis=0))
    bases = np.where(np.abs(low) > 1e4 * np.ptp(places, axis=0) + 1e4, low, 0)
    titles = [f"{axis} from {wording.number(b)}" if b else axis for axis, b in zip(axes, bases, strict=True)]
    return titles, places - bases


def nearest_cells(portrait: Portrait, points: Sampled) -> list[int]:
    """Each anomaly's, in the map as it is drawn, which has moved since the anomaly was scored."""
    units, anomalies = (
        _standardised(portrait, v) for v in (portrait.map, points.filled(portrait)[points.anomaly])
    )
    return [int(((units - point) ** 2).sum(axis=-1).argmin()) for point in anomalies]


def self_organising_map(portrait: Portrait, shown: Sequence[str]) -> dict[str, Any]:
    return {
        "distances": _rounded(u_matrix(_standardised(portrait, portrait.map))),
        "hits": np.rint(portrait.hits).astype(np.int64).tolist(),
        "planes": [_rounded(portrait.map[..., portrait.features.index(name)]) for name in shown],
    }


def u_matrix(units: Floats) -> Floats:
    """Each unit's mean distance to those beside it, as a root mean square over the features."""
    padded = np.pad(units, ((1, 1), (1, 1), (0, 0)), constant_values=np.nan)
    beside = (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:])
    distances = np.array([np.sqrt(np.mean((other - units) ** 2, axis=-1)) for other in beside])
    return np.nansum(distances, axis=0) / np.maximum(np.sum(~np.isnan(distances), axis=0), 1)


def _standardised(portrait: Portrait, values: Floats) -> Floats:
    scaled = (values - portrait.mean) / np.where(portrait.scale > 0, portrait.scale, np.inf)
    return np.clip(np.nan_to_num(scaled), -1e12, 1e12)


def _rounded(values: Floats) -> list[Any]:
    """Short in JSON, yet finer than a screen shows."""
    extents = np.ptp(values, axis=-1) if values.size else np.zeros(1)
    finest = np.min(extents, where=extents > 1e-100, initial=1.0)
    return np.where(np.abs(values) < 1e15, np.round(values, 5 - int(np.log10(finest))), values).tolist()
