"""No input may leave a model with a number that is not finite: nothing would ever wash it out."""

import numpy as np
import pytest

from streamer.detector.scorer import Scorer
from streamer.model import layout
from streamer.settings import Settings
from streamer.settings.detection import FeatureSettings, ModelSettings
from tests.detector.series import batch, clock

SHAPES = [
    ModelSettings(),
    ModelSettings(clusters=2, map_rows=1, map_columns=1, periods_seconds=(), adapt_after_points=1),
]


def stretch(rng):
    """Some points of one kind, at any scale."""
    count, scale = rng.integers(1, 400), 10 ** rng.choice([rng.uniform(-3, 3), rng.uniform(-320, 307)])
    kinds = [rng.normal(size=count), np.ones(count), rng.random(count) < 0.05, np.arange(count) / count]
    kinds += [np.zeros(count), np.full(count, np.nan), rng.standard_cauchy(count).clip(-9, 9)]
    return scale * kinds[rng.integers(len(kinds))]


@pytest.mark.parametrize("seed", range(150))
def test_wild_values_and_times(seed):
    rng = np.random.default_rng(seed)
    values = np.transpose(
        [np.concatenate([stretch(rng) for _ in range(60)])[:4000] for _ in range(1 + seed % 3)]
    )
    times = clock(len(values))
    times[rng.integers(4000, size=50)] = rng.integers(-(2**53), 2**53, 50).view("datetime64[us]")
    times[rng.integers(4000, size=50)] = np.datetime64("NaT")
    scorer = Scorer(Settings(model=SHAPES[seed % 2], features={"c": FeatureSettings(counter=True)}))
    verdicts = scorer.score(batch(values, times=times))

    scored = np.isfinite(values[:, 0]) & (np.isfinite(values[:, 0]).cumsum() > 100)
    assert (verdicts.score[scored] >= 0).all()
    assert np.isfinite(verdicts.score[scored]).all()
    for part, whole in zip(scorer.table.locate("")[0].models, layout.Model._fields, strict=True):
        for name in part.dtype.names or [...]:
            assert np.isfinite(part[name]).all(), (whole, name)
