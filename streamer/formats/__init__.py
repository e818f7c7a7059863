"""Bytes to columns and back.

A parser turns records into `Points`: named columns, with no opinion on what they mean. The
`Assembler` then picks the time, the key and the features, the same way for every format.
"""

from streamer.formats.messages import MessageDecoder
from streamer.formats.output import encode, encode_messages
from streamer.formats.stream import read

__all__ = ["MessageDecoder", "encode", "encode_messages", "read"]
