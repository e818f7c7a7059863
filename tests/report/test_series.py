import numpy as np

from streamer.report.lines import gaps, thin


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


def test_gaps_are_told_from_points_at_random_times():
    x = np.random.default_rng(0).exponential(size=10_000).cumsum()
    x[7000:] += 500
    y = np.where((np.arange(len(x)) // 100) == 3, np.nan, 1)
    before, after = gaps(x, y, 1000)
    assert {(299, 400), (6999, 7000)} <= set(zip(before, after, strict=True))
    assert len(before) < 50
    assert gaps(x, y, 1)[1].tolist() == [7000]
