"""The source as the commands see it."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.settings.operations import is_web_address
from streamer.settings.prometheus import WRITTEN_PREFIX
from streamer.sources.prometheus.cursor import Cursor, query_id
from streamer.sources.source import Source

if TYPE_CHECKING:
    from streamer.batch import Batch
    from streamer.formats.sample import Sample
    from streamer.sources.prometheus.reader import PageReader

SAMPLE_STEPS, SAMPLE_POINTS = 60, 2_000
NO_SERIES = "the query gives no series in that time; try it in Prometheus's own page, and check --since"


class PrometheusSource(Source):
    position_name = "prometheus"
    default_time = "the query's steps"
    has_history = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        _check(settings)
        url = urlsplit(settings.input.source)
        self.name = url.netloc.rpartition("@")[2] + url.path.rstrip("/")
        self.finite = settings.input.until is not None

    def resume(self, position: bytes) -> bool:
        super().resume(position)
        asked = {query_id(*named) for named in self.settings.prometheus.named_queries().items()}
        return asked == set(Cursor.load(position).queries) and not self.finite

    def read(self, stop: threading.Event, *, follow: bool) -> Iterator["Batch"]:
        cursor, empty = Cursor.load(self.position), True
        with self._reader(cursor, stop, follow) as reader:
            for batch in reader.batches():
                self.position, self.progress, empty = cursor.dump(), reader.progress, False
                yield batch
        if cursor.features:  # Until there is a model, a series that comes late may as well bring its history.
            self.position = cursor.dump()
        elif empty and not stop.is_set():
            raise StreamerError(NO_SERIES)

    def sample(self) -> "Sample":
        import polars as pl

        from streamer.formats.assembly.roles import FEATURE
        from streamer.formats.assembly.survey import Survey
        from streamer.formats.sample import Sample

        with self._reader(Cursor(), threading.Event(), follow=False) as reader:
            batches = list(reader.newest(SAMPLE_STEPS, SAMPLE_POINTS))
        if not batches:
            raise StreamerError("the query gives no series at present; try it in Prometheus's own page")
        survey = Survey(self.settings.input)
        survey.key = "the name and labels"
        for batch in batches:
            batch.kept = pl.DataFrame(height=len(batch))
            for name in batch.features:
                survey.note(name, FEATURE)
            if batch.counters is not None:
                survey.counters.update(batch.features[at] for at in batch.places[batch.counters > 0].tolist())
            survey.count("Prometheus query results", len(batch), len(batch.rejects))
        return Sample(batches, survey)

    @contextmanager
    def _reader(self, cursor: Cursor, stop: threading.Event, follow: bool) -> Iterator["PageReader"]:
        from streamer.sources.prometheus.api import Api, Stopped
        from streamer.sources.prometheus.reader import PageReader

        api = Api(self.settings.input.source, self.name, self.settings.prometheus, stop)
        with closing(api), suppress(Stopped):
            yield PageReader(self.settings, api, cursor, stop, follow)


def _check(settings: Settings) -> None:
    if not is_web_address(settings.input.source):  # Not shown: it may hold a password.
        raise StreamerError("the source is no web address; write it as http://HOST:PORT")
    if not settings.prometheus.named_queries():
        raise StreamerError(
            "the source is a URL, so it is read as a Prometheus server; add --query PROMQL, "
            "or to read a file from the web, pipe it in from curl"
        )
    if settings.remote_write.url and WRITTEN_PREFIX in " ".join(settings.prometheus.named_queries().values()):
        raise StreamerError(
            f"a query names {WRITTEN_PREFIX}*, which --remote-write sends, so it could feed on itself; "
            "leave out one of them"
        )
    for name in ("format", "key", "time", "features", "ignore", "keep", "window"):
        if getattr(settings.input, name):
            raise StreamerError(
                f"input.{name} is set, but a query's series are keys as they are; "
                "choose and combine them in the query, as in sum by (job) (...)"
            )
