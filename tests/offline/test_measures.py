import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from streamer.offline.measures import Outcome, Truth, average_precision, best


@pytest.mark.parametrize("decimals", [0, 1, 6])
def test_auc_pr_is_scikit_learns(decimals):
    random = np.random.default_rng(decimals)
    anomalous = random.random(3000) < 0.05
    scores = (random.exponential(1, 3000) + 2 * anomalous).round(decimals)
    assert average_precision(scores, anomalous) == pytest.approx(average_precision_score(anomalous, scores))


def test_auc_pr_needs_an_anomaly():
    assert average_precision(np.ones(3), np.zeros(3, bool)) is None


def judge(labels, alerts, keys=None, slack=0, timed=True):
    """Labels: # anomalous, . normal, ? none. Alerts: F fires; under it, A is an anomaly and - is calm."""
    times = np.arange(len(labels)).astype("datetime64[h]") if timed else np.full(len(labels), "NaT", "M8[us]")
    key = np.array([int(digit) for digit in keys or "0" * len(labels)])
    truth = Truth(key, times, np.array(["?.#".index(mark) - 1 for mark in labels]), slack)
    marks = np.array(list(alerts))
    return truth, truth.judge(marks == "F", np.isin(marks, ["F", "A"]), marks != ".")


def test_a_worked_example():
    truth, outcome = judge(
        "??....####....##...##....",
        "F..F-...FA-.........F-...",
    )
    assert len(truth.starts) == 3
    assert outcome._asdict() == {
        "alerts": 4,
        "caught": 2,
        "false_alerts": 1,
        "false_alerts_per_day": pytest.approx(24 / 22),
        "false_alerts_per_1000_points": pytest.approx(1000 / 23),
        "median_delay_points": 1.5,
        "median_delay_seconds": 1.5 * 3600,
        "share_in_incident": pytest.approx(4 / 15),
    }


def test_an_alert_that_is_merely_still_open_catches_nothing():
    assert judge(".#..#..#.", ".F--A----")[1].caught == 2


def test_slack_forgives_an_alert_that_is_a_little_early_or_late():
    strict, lenient = (judge("...##.....##...", ".F...........F.", slack=slack)[1] for slack in (1, 2))
    assert (strict.caught, strict.false_alerts) == (0, 2)
    assert (lenient.caught, lenient.false_alerts, lenient.median_delay_points) == (2, 0, 1.5)


def test_incidents_and_slack_stop_at_the_end_of_a_key():
    truth, outcome = judge("..####..", "....F...", keys="00001111", slack=3)
    assert (len(truth.starts), outcome.caught) == (2, 1)


def test_without_times_the_measures_are_in_points():
    _, outcome = judge("..##......", "...F...F..", timed=False)
    assert (outcome.false_alerts_per_day, outcome.median_delay_seconds) == (None, None)
    assert (outcome.false_alerts_per_1000_points, outcome.median_delay_points) == (100, 1)


def test_the_best_threshold_weighs_catches_against_false_and_endless_alerts():
    def outcome(caught, false_alerts, share=0.01):
        return Outcome(caught + false_alerts, caught, false_alerts, None, 0, None, None, share)

    tried = {1: outcome(10, 0, share=0.9), 2: outcome(10, 30), 2.5: outcome(9, 1), 4: outcome(5, 0)}
    assert best(tried, 10, own=4) == 2.5
    assert best(tried | {3: tried[2.5]}, 10, own=4) == 3
    assert best({4: outcome(0, 3)}, 10, own=4) is None
