"""A file or a pipe to batches."""

import logging
import threading
from collections.abc import Iterator
from itertools import islice

import numpy as np

from streamer.batch import Batch
from streamer.errors import StreamerError
from streamer.formats import preview
from streamer.formats.assembly import ordering
from streamer.formats.assembly.assembler import Assembled, Assembler
from streamer.formats.messages import PATIENCE_RECORDS
from streamer.formats.records import RecordReader
from streamer.settings.input import Input
from streamer.transport.reader import FileReader

log = logging.getLogger(__name__)

MOST_REJECTED = 0.9  # A larger share of the records means that the input was not understood.


class Stream:
    """Yields what has arrived, at once. When `stop` is set it ends, without a half-written last line.

    A file that is out of order is first read whole, unless `sort` is off. `inferred_key` is what an earlier
    run inferred for the stored models, if any did; it is kept up to date.
    """

    def __init__(
        self,
        settings: Input,
        stop: threading.Event | None = None,
        inferred_key: tuple[str, ...] | None = None,
        *,
        sort: bool = True,
    ) -> None:
        if settings.format == "avro":
            raise StreamerError("input.format is 'avro', which is read only from Kafka")
        self.inferred_key = inferred_key
        self._settings, self._sort = settings, sort
        self._infers = settings.infer_key and not (settings.key or inferred_key or settings.window)
        self._reader = FileReader(settings.source, settings.encoding, stop or threading.Event())
        self._assembler = Assembler(settings, infer=True)
        if inferred_key and not settings.key:
            self._assembler.use_key(settings, inferred_key)
        self._records = RecordReader(self._reader, settings, self._assembler.numerals)
        self._sorted_share: float | None = None
        self._batches = self._read()
        self.survey = self._assembler.survey

    @property
    def progress(self) -> float | None:
        """The share of a file that has been read."""
        if self._sorted_share is not None:
            return self._sorted_share
        return self._records.parquet.progress if self._records.parquet else self._reader.progress

    def __iter__(self) -> Iterator[Batch]:
        return self._batches

    def __next__(self) -> Batch:
        return next(self._batches)

    def _read(self) -> Iterator[Batch]:
        with self._reader:
            if self._reader.regular and not self._in_order() and self._sort:
                batches = self._sorted(self._assembled())
            else:
                batches = (batch for part in self._assembled() for batch in part.batches())
            yield from (batch for batch in batches if len(batch) or batch.rejects)

    def _in_order(self) -> bool:
        """Skim the file, and take its key if it is a long table."""
        assembler = Assembler(self._assembler.settings, infer=True)
        assembler.times = self._assembler.times
        skimmed = iter(RecordReader(self._reader, self._settings, assembler.numerals, skim=True))
        found = preview.of_file(islice(skimmed, None if self._sort else 1), assembler, infer_key=self._infers)
        self._reader.rewind()
        taken = not found.key or self._take_key(found.key)
        return found.in_order or not taken

    def _take_key(self, key: tuple[str, ...]) -> bool:
        flag = f"--key {','.join(key)}"
        if self.inferred_key is not None:
            log.warning(
                "The input holds several series, but the stored model learned them as one; "
                "to part them, use %s and a new state",
                flag,
            )
            return False
        if self.survey.points:
            log.warning(
                "The input holds several series, which are parted from here on; to part them all, use %s",
                flag,
            )
        self.inferred_key = key
        self._assembler.use_key(self._settings, key)
        return True

    def _assembled(self) -> Iterator[Assembled]:
        assembler, survey, count = self._assembler, self.survey, 0
        dated: Iterator[preview.Dated] = ((points, assembler.date(points)) for points in self._records)
        if self._infers and not self._reader.regular:
            dated = preview.watched(dated, assembler, self._take_key)
        for points, dating in dated:
            before, count = count, count + len(points.raws)
            part = assembler.assemble(points, dating, np.arange(before, count))
            self._insist(survey.mixed)
            if not before and (self._records.parquet or not points.typed):  # A header lists every field.
                self._insist(survey.absent("key", "time", "features", "keep"))
            if before < PATIENCE_RECORDS <= count and (complaint := survey.complaint()):
                self._insist(None if survey.points else complaint)
                log.warning("After %d records, %s", count, complaint)
            yield part
            if self._reader.stopped and self._records.parquet:
                return
        if not self._reader.stopped:
            self._insist(survey.complaint())
            if survey.points and survey.rejected > MOST_REJECTED * count:
                raise StreamerError(
                    f"{survey.rejected:,} of the {count:,} records were rejected; "
                    "`streamer check` shows how they are read"
                )

    def _sorted(self, assembled: Iterator[Assembled]) -> Iterator[Batch]:
        """What was read before an error is scored before it is raised."""
        log.info("The file is not in order of time, so it is read whole and sorted")
        self._sorted_share, parts, done = 0.0, [], 0
        failure = None
        try:
            for part in assembled:
                parts.append(part._replace(rejects=[]))
                yield from part._replace(accepted=part.accepted[:0]).batches() if part.rejects else ()
        except StreamerError as error:
            failure = error
        for batch in ordering.in_time_order(parts) if parts else ():
            if self._reader.stopped:
                return
            done += len(batch)
            self._sorted_share = done / max(self.survey.points, 1)
            yield batch
        if failure:
            raise failure

    def _insist(self, complaint: str | None) -> None:
        if complaint:
            raise StreamerError(complaint)


def read(
    settings: Input, stop: threading.Event | None = None, inferred_key: tuple[str, ...] | None = None
) -> Stream:
    """The batches of the file or pipe that `settings.source` names."""
    return Stream(settings, stop, inferred_key)
