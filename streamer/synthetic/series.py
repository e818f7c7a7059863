"""Series of points in a few shapes, with anomalies in one feature at a time."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.synthetic.recipe import FRAME_VALUES, Recipe

Floats = NDArray[np.float64]

CLEAN_POINTS = 200  # Each key starts without anomalies, so that none falls in the warm-up.
PROFILES = 101  # Distinct seasonal shapes; further keys reuse them.
SIGNIFICANT_DIGITS = 5


def frames(recipe: Recipe) -> Iterator[pl.DataFrame]:
    """With no end."""
    noise = np.random.default_rng([recipe.seed, 1])
    shape = SHAPES[recipe.shape](recipe, np.random.default_rng([recipe.seed, 0]))
    low, high = recipe.bounds
    decimals = SIGNIFICANT_DIGITS - math.ceil(math.log10(high - low))
    names = [f"x{number + 1}" for number in range(recipe.features)]
    rows = max(FRAME_VALUES // (recipe.features + 3), 1)
    for first in itertools.count(0, rows):
        step, key = np.divmod(np.arange(first, first + rows), recipe.keys)
        values = shape.normal(step, key, noise)
        label = _add_anomalies(values, step, key, recipe, shape)
        times = recipe.start_microseconds + np.rint(step * (recipe.step_seconds * 1e6)).astype(np.int64)
        columns = [pl.Series("time", times).cast(pl.Datetime("us", "UTC"))]
        if recipe.keys > 1:
            columns.append(_key_names(key, recipe.keys))
        columns += map(pl.Series, names, np.round(low + (high - low) * values, decimals))
        yield pl.DataFrame([*columns, pl.Series("label", label.astype(np.int8))])


def _key_names(key: NDArray, keys: int) -> pl.Series:
    one_turn = "key-" + pl.Series(key[:keys] + 1).cast(pl.String)
    return one_turn.gather(np.arange(len(key)) % keys).alias("key")


# A shape gives (features, rows) values in units of the bounds: 0 is the lower one and 1 the upper.


class _Uniform:
    """Points anywhere within the bounds. An anomaly lies outside them."""

    def __init__(self, recipe: Recipe, random: np.random.Generator) -> None:
        self.features = recipe.features

    def normal(self, step: NDArray, key: NDArray, noise: np.random.Generator) -> Floats:
        return noise.random((self.features, len(step)))

    def anomalous(self, values: Floats, sign: Floats, size: Floats) -> Floats:
        return 0.5 + sign * (1.5 + size)


class _Clusters:
    """Round clusters, evenly spaced along every feature. An anomaly lies half a space from its cluster."""

    def __init__(self, recipe: Recipe, random: np.random.Generator) -> None:
        self.space = 1 / recipe.clusters
        levels = (np.arange(recipe.clusters) + 0.5) * self.space
        self.centres = random.permuted(np.tile(levels, (recipe.features, 1)), axis=1)

    def normal(self, step: NDArray, key: NDArray, noise: np.random.Generator) -> Floats:
        centres = self.centres[:, noise.integers(self.centres.shape[1], size=len(step))]
        return centres + noise.normal(0, self.space / 30, centres.shape)

    def anomalous(self, values: Floats, sign: Floats, size: Floats) -> Floats:
        return values + sign * self.space / 2


class _Seasonal:
    """A noisy wave per key and feature. An anomaly is 15 to 30 times the noise off the wave."""

    NOISE = 0.012

    def __init__(self, recipe: Recipe, random: np.random.Generator) -> None:
        size = (recipe.features, PROFILES)
        height, phase = random.uniform(0.08, 0.16, size), random.uniform(0, 2 * np.pi, size)
        self.level = random.uniform(0.4, 0.6, size)
        self.sine, self.cosine = height * np.cos(phase), height * np.sin(phase)
        self.turn = 2 * np.pi * recipe.step_seconds / recipe.period_seconds

    def normal(self, step: NDArray, key: NDArray, noise: np.random.Generator) -> Floats:
        angle, profile = step * self.turn, key % PROFILES
        values = noise.normal(0, self.NOISE, (len(self.level), len(step)))
        values += self.level.take(profile, axis=1)
        values += self.sine.take(profile, axis=1) * np.sin(angle)
        values += self.cosine.take(profile, axis=1) * np.cos(angle)
        return values

    def anomalous(self, values: Floats, sign: Floats, size: Floats) -> Floats:
        return values + sign * 15 * self.NOISE * (1 + size)


Shape = _Uniform | _Clusters | _Seasonal
SHAPES: dict[str, type[Shape]] = {"uniform": _Uniform, "clusters": _Clusters, "seasonal": _Seasonal}


def _add_anomalies(values: Floats, step: NDArray, key: NDArray, recipe: Recipe, shape: Shape) -> NDArray:
    """Move one feature of the anomalous points, in place, and return which rows those are.

    Each key's steps are cut into slots as long as an anomaly, and a hash decides each slot's fate.
    So an anomaly can span frames with no state kept per key.
    """
    slot = (step - CLEAN_POINTS) // recipe.anomaly_points
    salt = np.random.SeedSequence(recipe.seed).generate_state(1, np.uint64)
    fate = _mix((slot * recipe.keys + key).astype(np.uint64) + salt)
    label = (slot >= 0) & (fate / 2.0**64 < recipe.anomaly_share)
    rows = np.flatnonzero(label)
    feature, sign, size = (_mix(fate[rows] + np.uint64(draw)) / 2.0**64 for draw in range(3))
    moved = (feature * recipe.features).astype(np.intp), rows
    values[moved] = shape.anomalous(values[moved], np.where(sign < 0.5, -1.0, 1.0), size)
    return label


def _mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64: turns consecutive numbers into unrelated ones."""
    bits = bits * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
