"""Names, describes and lays out the metrics."""

import heapq
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.metadata import version

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from streamer.metrics.readout import Readout, Series, combine
from streamer.settings import Settings

PREFIX = "streamer_"

# Each name has its description, then its labels. A name that ends in _total is a counter.
METRICS = {
    "points_total": ("Points accepted.",),
    "rejected_records_total": ("Records that gave no point.", "reason"),
    "anomalies_total": ("Points judged anomalous.",),
    "incidents_total": ("Incidents opened.",),
    "escalations_total": ("Times that an open incident got much worse, or another feature joined it.",),
    "incidents_resolved_total": ("Incidents that ended.", "cause"),
    "open_incidents": ("Keys that have an open incident, and still report.",),
    "silent_incidents": ("Keys that have an open incident, but have stopped reporting.",),
    "key_score": ("Highest score in the last minute or two, for the keys that scored highest.", "key"),
    "threshold": ("The score from which a point is anomalous.",),
    "consumer_lag_messages": ("Kafka messages not yet scored.", "partition"),
    "keys": ("Models in memory.",),
    "keys_warming_up": ("Models in memory that give no scores yet.",),
    "model_memory_bytes": ("Memory that the models take.",),
    "evictions_total": ("Models that left memory to make room.",),
    "model_reloads_total": ("Evicted models that were read back from disk or from the state topic.",),
    "quantisation_error": ("Recent distance from points to the map, in deviations; the mean over keys.",),
    "learning_rate": ("How far a point moves its prototype; the mean over keys.", "model"),
    "prototypes_in_use": ("Clusters that hold points; the mean over keys.",),
    "snapshot_age_seconds": ("Time since the models were saved; the longest among workers.",),
    "restore_progress_ratio": ("Share of the stored state that is loaded; the least among workers.",),
    "loop_silence_seconds": ("Time since the loop last turned; the longest among workers.",),
    "healthy": ("1 while /healthz passes.",),
    "ready": ("1 while /readyz passes.",),
    "notices_delivered_total": ("Notices that were taken, repeats included.", "receiver"),
    "notices_waiting": ("Notices not yet delivered.", "receiver"),
    "notices_dropped_total": ("Notices given up on.", "receiver", "reason"),
    "delivery_failures_total": ("Requests to a receiver that failed.", "receiver"),
    "alerts_withheld_total": ("Incidents that did not page when they opened.", "reason"),
    "remote_write_sent_total": ("Samples that the remote-write receiver took.",),
    "remote_write_waiting": ("Samples not yet sent.",),
    "remote_write_dropped_total": ("Samples given up on.", "reason"),
    "workers": ("Processes that score.",),
    "cpu_seconds_total": ("CPU time of the processes that score.",),
    "resident_memory_bytes": ("Resident memory of the processes that score.",),
    "build_info": ("The version that is running.", "version"),
}
HISTOGRAMS = {
    "score": "Scores of points.",
    "latency_seconds": "Time from readout a point to handing its result to the outputs.",
    "point_age_seconds": "Time from a point's own timestamp to its result.",
}
# Series that exist from the start, since rate() misses the step that creates one.
_REASONS = ("malformed", "no_numbers", "no_schema", "tombstone", "too_deep", "too_large", "too_many_fields")
ZERO_AT_FIRST: list[Series] = [
    *(
        (name,)
        for name in ("points_total", "keys", "keys_warming_up", "open_incidents", "model_memory_bytes")
    ),
    *(("rejected_records_total", reason) for reason in _REASONS),
]


class Exposition:
    """A prometheus-client collector over one set of readouts."""

    def __init__(self, settings: Settings, readouts: Sequence[Readout]) -> None:
        self._settings = settings
        self._workers = len(readouts)
        self._reading = combine(readouts)

    def collect(self) -> Iterator[Metric]:
        samples = defaultdict(list)
        for (name, *labels), value in sorted(self._values().items()):
            samples[name].append((labels, value))
        top_keys = self._settings.monitoring.top_keys
        samples["key_score"] = heapq.nlargest(top_keys, samples["key_score"], key=lambda sample: sample[1])
        for name, (description, *label_names) in METRICS.items():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(PREFIX + name, description, labels=label_names)
            for labels, value in samples[name]:
                family.add_metric(labels, value)
            yield family
        for name, description in HISTOGRAMS.items():
            histogram = self._reading.histograms[name]
            bounds = [*map(floatToGoString, histogram.bounds), "+Inf"]
            buckets = list(zip(bounds, histogram.counts, strict=True))
            yield HistogramMetricFamily(PREFIX + name, description, buckets, histogram.total)

    def _values(self) -> dict[Series, float]:
        readout, pulse = self._reading, self._reading.pulse
        values: dict[Series, float] = dict.fromkeys(ZERO_AT_FIRST, 0)
        values |= {series: total / (readout.counts[series] or 1) for series, total in readout.sums.items()}
        values |= readout.highs | readout.lows
        silence = max(0.0, time.monotonic() - pulse.heartbeat)
        healthy = silence <= self._settings.monitoring.stuck_seconds
        return values | {
            ("loop_silence_seconds",): silence,
            ("healthy",): healthy,
            ("ready",): healthy and not pulse.restoring,
            ("threshold",): self._settings.alerts.threshold,
            ("workers",): self._workers,
            ("build_info", version("streamer-anomaly")): 1,
        }
