"""Kafka messages to batches."""

import logging

from streamer.batch import Batch, Messages
from streamer.errors import StreamerError
from streamer.formats.assembly.assembler import Assembler
from streamer.formats.documents.parser import DocumentParser
from streamer.formats.points import Fault
from streamer.formats.tables.parser import MessageTable
from streamer.settings.input import TABLE_FORMATS, Input

log = logging.getLogger(__name__)

PATIENCE_RECORDS = 1000  # How long a field that the settings name may stay away before that is said.
TOMBSTONE = Fault("tombstone", "the message has no value")


class MessageDecoder:
    """A message's points depend on that message and the settings alone, wherever reading began."""

    def __init__(self, settings: Input) -> None:
        if settings.format == "parquet":
            raise StreamerError("input.format is 'parquet', which is for files; leave it out for a topic")
        self._assembler = Assembler(settings, infer=False)
        documents = DocumentParser(settings, messages=True)
        self._assembler.key_text = documents.avro.key_text
        self._parser = MessageTable(settings) if settings.format in TABLE_FORMATS else documents
        self._count = 0
        self.survey = self._assembler.survey

    def decode(self, messages: Messages) -> list[Batch]:
        """At least one batch. A message may hold several points, and they may span batches."""
        values = messages.values
        whole = all(values)
        points = self._parser.parse(values if whole else [value or b"" for value in values])  # type: ignore[arg-type]
        if not whole:
            points.faults.update({record: TOMBSTONE for record, value in enumerate(values) if not value})
        assembler, mixed = self._assembler, self.survey.mixed
        batches = assembler.assemble(points, assembler.date(points), messages.offsets, messages).batches()
        for batch in batches:
            batch.partition = messages.partition
        if self.survey.mixed and not mixed:
            log.error("%s", self.survey.mixed)
        before, self._count = self._count, self._count + len(values)
        if before < PATIENCE_RECORDS <= self._count and (complaint := self.survey.complaint()):
            log.error("After %d messages, %s", self._count, complaint)
        return batches
