import numpy as np
import pytest

from streamer.batch import FIRING, RESOLVED
from streamer.incidents import IncidentLog
from streamer.terminal.incidents import account
from tests.notify.scripted import results as scripted
from tests.terminal.made_up import in_parts, made_up


def incidents_of(results, size=1000):
    log = IncidentLog()
    for part in in_parts(results, size):
        log.add(part)
    return log.incidents


def naive(results):
    batch, v = results
    incidents, now = [], {}
    for row, key in enumerate(batch.key_index):
        if v.alert[row] == FIRING:
            now[key] = []
            incidents.append(now[key])
        if v.opened_point[row]:
            now[key].append(row)
    for rows in incidents:
        bad = [row for row in rows if v.anomaly[row]]
        peak = max(bad, key=v.score.__getitem__)
        yield bad[0], peak, bad[-1], rows[-1], len(bad), v.alert[rows[-1]] == RESOLVED


@pytest.mark.parametrize("size", [1, 7, 500])
@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_a_walk_over_the_points_whatever_the_batches(seed, size):
    random = np.random.default_rng(seed)
    results = made_up(random.exponential(2.5, 500).round(), random.integers(4, size=500), "abcd")
    found = incidents_of(results, size)
    rows = [(i.first.row, i.peak.row, i.last_anomaly, i.last, i.anomalies, i.resolved) for i in found]
    assert rows == list(naive(results)) != []
    assert all(each.fired and each.peak.why[0].value == 10 * each.peak.score for each in found)


@pytest.mark.parametrize("size", [1, 3])
def test_one_that_opened_before_the_run_has_not_fired_in_it(size):
    results = scripted(("a", "lull", None), ("a", "anomaly", None), ("a", "resolve", None))
    (incident,) = incidents_of(results, size)
    assert (incident.fired, incident.peak.row, incident.anomalies, incident.resolved) == (False, 1, 1, True)


@pytest.mark.parametrize("size", [1, 4, 9])
def test_escalations_and_the_cause_belong_to_their_own_incident(size):
    script = "a fire, b fire, b escalate, a anomaly, a escalate, b resolve, a escalate, a adapt, b fire"
    a, b, later = incidents_of(scripted(*((*step.split(), None) for step in script.split(", "))), size)
    assert [[moment.row for moment in each.escalations] for each in (a, b, later)] == [[4, 6], [2], []]
    assert [each.status for each in (a, b, later)] == ["adapted", "recovered", "firing"]
    assert [(level.value, level.expected) for level in a.levels + b.levels] == [(97, 41.2)]
    assert account(a).splitlines() == [
        "cpu was 97, expected 41.2",
        "then cpu was 970, expected 41.2",
        "cpu is now 97, and was 41.2",
    ]


def test_a_calm_stream_has_none():
    assert incidents_of(made_up([np.nan, 1, 2])) == []
