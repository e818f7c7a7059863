"""Counts the results that pass, and reads the rest of the process when asked."""

import threading
import time
from weakref import WeakKeyDictionary

import numpy as np

from streamer.batch import CAUSE_NAMES, ESCALATED, FIRING, Results
from streamer.metrics.peaks import Peaks
from streamer.metrics.readout import Pulse, Readout
from streamer.metrics.silence import Silence
from streamer.notify import Notifier
from streamer.settings import Settings
from streamer.status import Status


class Meter:
    """`count` runs on the loop's thread, and the others on any."""

    def __init__(self, settings: Settings, status: Status, notifier: Notifier) -> None:
        self._status = status
        self._notifier = notifier
        self._peaks = Peaks(settings.monitoring.top_keys)
        self._silence = Silence(settings.notify.max_age_seconds)
        self._histograms = Readout(self.pulse()).histograms
        self._anomalies = self._incidents = self._escalations = 0
        self._resolved = dict.fromkeys(CAUSE_NAMES, 0)
        # Scorers come and go with partitions, but a counter must not fall.
        self._moves = np.zeros(2, np.int64)  # Evictions and reloads.
        self._moves_seen: WeakKeyDictionary[object, tuple[int, int]] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def count(self, results: Results) -> None:
        batch, verdicts = results
        if not len(batch):
            return
        now = time.monotonic()
        self._anomalies += int(np.count_nonzero(verdicts.anomaly))
        self._incidents += int(np.count_nonzero(verdicts.alert == FIRING))
        self._escalations += int(np.count_nonzero(verdicts.alert == ESCALATED))
        for cause in self._resolved:
            self._resolved[cause] += int(np.count_nonzero(verdicts.cause == cause))
        self._peaks.observe(results, now)
        times = batch.times[~np.isnat(batch.times)].view(np.int64)
        for name, values, weight in (
            ("score", verdicts.score[~np.isnan(verdicts.score)], 1),
            ("point_age_seconds", np.maximum(time.time() - times / 1e6, 0), 1),
            ("latency_seconds", np.array([now - self._status.read_time]), len(batch)),
        ):
            self._histograms[name] = self._histograms[name].observe(values, weight)

    def pulse(self) -> Pulse:
        return Pulse(self._status.heartbeat, self._status.restoring)

    def read(self) -> Readout:
        status = self._status
        readout = Readout(self.pulse(), histograms=dict(self._histograms))
        sums, highs, lows = readout.sums, readout.highs, readout.lows
        sums |= dict(status.figures)
        sums["points_total",] = status.points
        sums["anomalies_total",] = self._anomalies
        sums["incidents_total",] = self._incidents
        sums["escalations_total",] = self._escalations
        sums |= {("incidents_resolved_total", CAUSE_NAMES[cause]): n for cause, n in self._resolved.items()}
        sums |= {("rejected_records_total", why): n for why, n in dict(status.rejected).items()}
        highs |= {("key_score", key): score for key, score in self._peaks.read(time.monotonic()).items()}
        # Two workers may both name a partition for a moment while it moves.
        highs |= {("consumer_lag_messages", str(p)): lag for p, lag in dict(status.lag).items()}
        lows["restore_progress_ratio",] = status.restore_progress if status.restoring else 1.0
        if status.snapshot_time is not None:
            highs["snapshot_age_seconds",] = max(0.0, time.time() - status.snapshot_time)
        with self._lock:
            self._read_models(readout)
        self._read_notifier(readout)
        _read_process(readout)
        return readout

    def _read_models(self, readout: Readout) -> None:
        sums = readout.sums
        incidents: dict[str, tuple[int, float]] = {}
        for scorer in list(self._status.scorers()):
            health = scorer.health()
            sums["keys",] += health.keys
            sums["keys_warming_up",] += health.warming_up
            incidents |= health.incidents
            sums["model_memory_bytes",] += health.memory_bytes
            moves = health.evictions, health.reloads
            self._moves += np.subtract(moves, self._moves_seen.get(scorer, (0, 0)))
            self._moves_seen[scorer] = moves
            for series, values in (
                (("quantisation_error",), health.quantisation_error),
                (("learning_rate", "kmeans"), health.kmeans_rate),
                (("learning_rate", "map"), health.map_rate),
                (("prototypes_in_use",), health.prototypes_in_use),
            ):
                if len(values := values[np.isfinite(values)]):
                    sums[series] += float(values.sum())
                    readout.counts[series] += len(values)
        sums["silent_incidents",] = silent = self._silence.count(incidents, time.monotonic())
        sums["open_incidents",] = len(incidents) - silent
        sums["evictions_total",], sums["model_reloads_total",] = self._moves.tolist()

    def _read_notifier(self, readout: Readout) -> None:
        sums = readout.sums
        sums |= {("alerts_withheld_total", why): n for why, n in self._notifier.withheld().items()}
        for each in self._notifier.deliveries():
            sums["notices_delivered_total", each.receiver] = each.delivered
            sums["notices_waiting", each.receiver] = each.waiting
            sums["delivery_failures_total", each.receiver] = each.failures
            sums |= {("notices_dropped_total", each.receiver, why): n for why, n in each.dropped.items()}


def _read_process(readout: Readout) -> None:
    from prometheus_client import PROCESS_COLLECTOR

    for family in PROCESS_COLLECTOR.collect():
        for sample in family.samples:
            if sample.name in ("process_cpu_seconds_total", "process_resident_memory_bytes"):
                readout.sums[sample.name.removeprefix("process_"),] = sample.value
