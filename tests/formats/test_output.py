import json

import numpy as np
import polars as pl

from streamer.batch import FIRING, RESOLVED, Batch, Results
from streamer.detector.runner import blank_verdicts
from streamer.formats import encode, encode_messages
from streamer.settings.output import Output

KEY = 'a "b"\n\x1b'


def results(**extras):
    times = np.array(["NaT", "2026-01-05T12:00:00", "2026-01-05T12:00:00.25"], "M8[us]")
    index = np.array([0, 1, 1], np.int32)
    batch = Batch(np.array([7, 8, 9]), times, ["", KEY], index, ("cpu", "mem"), np.zeros((3, 2)), **extras)
    verdicts = blank_verdicts(batch, False)
    verdicts.score[1:], verdicts.anomaly[1], verdicts.alert[1:] = (5.31, 0.0), True, (FIRING, RESOLVED)
    verdicts.cluster[1:], verdicts.cell[1:] = 0, 3
    verdicts.why_feature[1], verdicts.why_share[1] = (1, 0, -1), (0.8333, 0.1667, 0)
    verdicts.why_value[1], verdicts.why_expected[1] = (97, np.inf, 0), (41.2, 1, 0)
    verdicts.why_kind[1] = 0, 2, 0
    return Results(batch, verdicts)


def written(results, **output):
    return [json.loads(line) for line in encode(results, Output(**output)).splitlines()]


def test_records():
    incident = results().incident_id(1)
    why = [
        {"feature": "mem", "value": 97, "expected": 41.2, "share": 0.833, "kind": "range"},
        {"feature": "cpu", "value": None, "expected": 1, "share": 0.167, "kind": "jump"},
    ]
    assert written(results()) == [
        {"offset": 7, "score": None, "anomaly": False},
        {"offset": 8, "time": "2026-01-05T12:00:00Z", "key": KEY, "score": 5.31, "anomaly": True}
        | {"alert": "firing", "incident": incident, "why": why},
        {"offset": 9, "time": "2026-01-05T12:00:00.250000Z", "key": KEY, "score": 0, "anomaly": False}
        | {"alert": "resolved", "incident": incident},
    ]


def test_emit():
    assert written(results(), emit="anomalies") == written(results())[1:2]
    assert written(results(), emit="alerts") == written(results())[1:]


def test_partition_clusters_and_kept_fields():
    kept = pl.DataFrame({"score": ["1", None, None], "note": ['"x"', "[1]", None]})
    first, second, third = written(results(partition=0, kept=kept), clusters=True)
    assert first == {"offset": 7, "partition": 0, "score": None, "anomaly": False} | {
        "cluster": None, "cell": None, "note": "x", "input.score": 1,
    }  # fmt: skip
    assert (second["cluster"], second["cell"], second["note"], "note" in third) == (0, 3, [1], False)


def test_messages_hold_the_same_records():
    keys, values = encode_messages(results(), Output())
    assert keys == [None, KEY.encode(), KEY.encode()]
    assert values == encode(results(), Output()).splitlines()


def test_bands_have_the_features_that_a_point_has_and_null_for_what_is_not_known():
    batch, _ = results()
    batch.values[1, 0] = np.nan
    verdicts = blank_verdicts(batch, True)
    verdicts.observed[1:], verdicts.expected[2], verdicts.low[2], verdicts.high[2] = 97, 41.2, 31, 51.4
    _, young, grown = (record["bands"] for record in written(Results(batch, verdicts), bands=True))
    assert young == {"mem": {"value": 97, "expected": None, "low": None, "high": None}}
    assert grown["cpu"] == grown["mem"] == {"value": 97, "expected": 41.2, "low": 31, "high": 51.4}
