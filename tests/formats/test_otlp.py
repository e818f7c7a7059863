"""Messages come from OpenTelemetry's own SDK and encoder."""

import gzip

import pytest
from google.protobuf import json_format
from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.sdk import metrics
from opentelemetry.sdk.metrics.export import AggregationTemporality, InMemoryMetricReader
from opentelemetry.sdk.metrics.view import ExponentialBucketHistogramAggregation, View
from opentelemetry.sdk.resources import Resource

from streamer.formats import MessageDecoder
from streamer.pipeline.stages import Stages
from streamer.settings import Settings
from tests.formats.decoding import Decoded, from_file, from_topic, jsonl, messages

WRITERS = {
    "protobuf": lambda request: request.SerializeToString(),
    "json": lambda request: json_format.MessageToJson(
        request, indent=None, use_integers_for_enums=True
    ).encode(),
    "json with named enums": lambda request: json_format.MessageToJson(request, indent=None).encode(),
}


def exports(temporality=AggregationTemporality.CUMULATIVE, views=()):
    """Three, of a service whose latency goes from about 20 to about 800."""
    reader = InMemoryMetricReader(dict.fromkeys((metrics.Counter, metrics.Histogram), temporality))
    resource = Resource({"service.name": "shop", "telemetry.sdk.version": "1.0"})
    meter = metrics.MeterProvider([reader], resource, shutdown_on_exit=False, views=views).get_meter("web")
    requests, open_carts = meter.create_counter("requests"), meter.create_up_down_counter("carts")
    heat, latency = meter.create_gauge("heat"), meter.create_histogram("latency")
    found = []
    for step, usual in enumerate((20, 20, 800)):
        requests.add(10, {"code": 200, "ok": True})
        open_carts.add(2 - step)
        heat.set(step + 0.5)
        for number in range(100):
            latency.record(usual * (0.9 + number / 500))
        found.append(encode_metrics(reader.get_metrics_data()))
    return found


def staged(*records):
    """As the model gets them, from a process that restarts after each."""
    settings, state, batches = Settings(), None, []
    for record in records:
        stages = Stages(settings, state)
        batches += stages.process(MessageDecoder(settings.input).decode(messages([record])))
        state = stages.dump()
    assert all(batch.kept is None for batch in batches)
    return Decoded.of(batches)


def series(decoded, name):
    return [point for point in decoded.points if point.key.startswith(f"{name},")]


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_each_kind_of_metric(write):
    decoded = from_topic(*map(write, exports()), keys=[b"other"] * 3)
    assert (len(decoded.points), decoded.rejects) == (12, [])
    key = "requests,code=200,ok=true,otel.scope.name=web,service.name=shop"
    assert [point[2:5] for point in series(decoded, "requests")] == [
        (key, {"requests": total}, {"requests"}) for total in (10, 20, 30)
    ]
    assert [point[3:5] for point in series(decoded, "carts")] == [({"carts": n}, set()) for n in (2, 3, 3)]
    assert [point[3:5] for point in series(decoded, "heat")] == [
        ({"heat": n}, set()) for n in (0.5, 1.5, 2.5)
    ]


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize("temporality", [AggregationTemporality.CUMULATIVE, AggregationTemporality.DELTA])
@pytest.mark.parametrize(("exponential", "error"), [(False, 0.25), (True, 0.05)])
def test_quantiles_are_of_each_interval_alone(write, temporality, exponential, error):
    views = [
        View(instrument_name="latency", aggregation=ExponentialBucketHistogramAggregation())
    ] * exponential
    _, calm, slow = series(staged(*map(write, exports(temporality, views))), "latency")
    for point, usual in ((calm, 20), (slow, 800)):
        found = [point.values[f"latency_{name}"] for name in ("mean", "p50", "p90", "p99")]
        assert found == pytest.approx([usual * share for share in (1, 1, 1.08, 1.1)], rel=error)
    assert slow.counters == ({"latency_count"} if temporality == AggregationTemporality.CUMULATIVE else set())


def test_a_delta_sum_is_a_rate():
    request = exports(AggregationTemporality.DELTA)[1]
    point = request.resource_metrics[0].scope_metrics[0].metrics[0].sum.data_points[0]
    point.start_time_unix_nano = point.time_unix_nano - 4 * 10**9
    (found,) = series(from_topic(request.SerializeToString()), "requests")
    assert found[3:5] == ({"requests": 2.5}, set())


def test_a_histogram_that_restarts_has_no_quantiles_then():
    first, second, _ = exports()
    first.resource_metrics[0].scope_metrics[0].metrics[3].histogram.data_points[0].time_unix_nano += 10**10
    decoded = staged(second.SerializeToString(), first.SerializeToString())
    assert [point.values for point in series(decoded, "latency")] == [
        {"latency_count": n} for n in (200, 100)
    ]


@pytest.mark.parametrize("read_bytes", [None, 50])
@pytest.mark.parametrize(
    "save",
    [
        lambda requests: jsonl(*map(WRITERS["json"], requests)),
        lambda requests: "\n".join(map(json_format.MessageToJson, requests)),
        lambda requests: b"".join(map(WRITERS["protobuf"], requests)),
        lambda requests: gzip.compress(
            b"".join(each.ByteSize().to_bytes(4) + each.SerializeToString() for each in requests)
        ),
    ],
    ids=["lines", "indented", "protobuf", "sized protobuf"],
)
def test_files(save, read_bytes):
    requests = exports()
    assert from_file(save(requests), read_bytes) == from_topic(*map(WRITERS["protobuf"], requests))


def test_a_damaged_message_costs_only_itself():
    first, second, _ = map(WRITERS["protobuf"], exports())
    decoded = from_topic(
        first[:-9], {"resourceMetrics": [{"scopeMetrics": 1}]}, {"v": 1}, second, format="otlp"
    )
    assert (decoded.reasons, len(decoded.points)) == ([(at, "malformed") for at in range(3)], 4)
