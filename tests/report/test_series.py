import numpy as np

from streamer.report.series import thin


def test_thinning_keeps_the_outline_and_all_that_must_stay():
    random = np.random.default_rng(0)
    y, keep = random.normal(size=1_000_003), random.random(1_000_003) < 0.002
    y[5000:9000], y[[123, 777_777]] = np.nan, (50, -50)
    kept = thin(y, keep, 1000)
    assert set(kept) >= {0, 123, 777_777, len(y) - 1, *np.flatnonzero(keep & ~np.isnan(y))}
    assert len(kept) <= keep.sum() + 1002
    assert not np.isnan(y[kept]).any()


def test_a_short_line_is_not_thinned():
    assert thin(np.array([1, np.nan, 2, 3]), np.zeros(4, bool), 3).tolist() == [0, 2, 3]
