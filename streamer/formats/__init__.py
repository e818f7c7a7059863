"""Bytes to columns and back.

    stream (files, pipes)  ->  documents/, tables/, parquet  ->  assembly/  ->  Batch  ->  output
    messages (Kafka)

A parser turns records into `Parsed`: named columns, with no opinion on what they mean. The
assembler then picks the time, the key and the features, the same way for every format.
"""

from streamer.formats.messages import MessageDecoder
from streamer.formats.output import encode, encode_messages
from streamer.formats.stream import read

__all__ = ["MessageDecoder", "encode", "encode_messages", "read"]
