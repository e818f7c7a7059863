"""Cuts a stream of bytes into records, holding little more than one record's limit."""

import re
from collections.abc import Sequence


class Lines:
    """A line over the limit comes cut to one byte more, which is enough to refuse it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._tail = bytearray()
        self._after_return = False
        self._next = 1

    def feed(self, data: bytes, *, final: bool) -> tuple[list[bytes], range]:
        """The lines that are now whole, and their numbers."""
        if data:
            split_ending = self._after_return and data.startswith(b"\n")
            self._after_return = data.endswith(b"\r")
            if split_ending or b"\r" in data:
                data = data[split_ending:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        lines = data.split(b"\n")
        rest = lines.pop()
        if lines:
            lines[0] = (bytes(self._tail) + lines[0])[: self._limit + 1]
            self._tail.clear()
        self._tail += rest[: self._limit + 1 - len(self._tail)]
        if final and self._tail:
            lines.append(bytes(self._tail))
        first, self._next = self._next, self._next + len(lines)
        return lines, range(first, self._next)


class Objects:
    """The outermost objects of indented JSON, or of one long array. What stands between them,
    other than the array's own punctuation, comes as a record too, and so is refused aloud."""

    # Runs on to the next brace, or to the start of a string that is still open.
    _INSIDE = re.compile(rb'(?:[^{}"]++|"(?:[^"\\\n]++|\\.)*+["\n])*+', re.DOTALL)
    _BETWEEN = re.compile(rb"[\s,\[\]]*+")
    _STRAY = re.compile(rb"[^{\n]*+")

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._unread = b""
        self._record = bytearray()
        self._depth = 0
        self._line = self._start = 1

    def feed(self, data: bytes, *, final: bool) -> tuple[list[bytes], Sequence[int]]:
        """The records that are now whole, and the line on which each starts."""
        data, at = self._unread + data, 0
        records, lines = [], []
        while at < len(data):
            if not self._depth:
                at = self._take(data, at, _end(self._BETWEEN, data, at), keep=False)
                self._start = self._line
            inside = self._depth or data[at : at + 1] == b"{"
            end = _end(self._INSIDE if inside else self._STRAY, data, at)
            mark = data[end : end + 1]
            if self._depth and mark == b"{" and self._starts_anew(data[at:end]):
                self._depth = 0
            elif inside and mark in (b"{", b"}"):
                self._depth += 1 if mark == b"{" else -1
                end += 1
            elif inside or not mark:
                at = self._take(data, at, end) if inside else at
                break
            at = self._take(data, at, end)
            if not self._depth:
                records.append(bytes(self._record))
                lines.append(self._start)
                self._record.clear()
        self._unread = data[at:]
        if len(self._unread) > self._limit:  # Of an endless string, only that it is open matters.
            self._take(self._unread, 0, len(self._unread))
            escaped = (len(self._unread) - len(self._unread.rstrip(b"\\"))) % 2
            self._unread = self._unread[:1] + b"\\" * escaped
        if final and (self._record or self._unread):
            records.append(bytes(self._record) + self._unread)
            lines.append(self._start)
        return records, lines

    def _starts_anew(self, since: bytes) -> bool:
        """An object at the margin, where no value is due, shows that the one before was cut short."""
        before = self._record[-80:] + since[-80:]
        return before.endswith(b"\n") and not before.rstrip().endswith((b"[", b",", b":"))

    def _take(self, data: bytes, start: int, end: int, *, keep: bool = True) -> int:
        self._line += data.count(b"\n", start, end)
        if keep:
            self._record += data[start : min(end, start + self._limit + 1 - len(self._record))]
        return end


class Whole:
    """The input as one record."""

    def __init__(self, limit: int) -> None:
        self._limit, self._record = limit, bytearray()

    def feed(self, data: bytes, *, final: bool) -> tuple[list[bytes], Sequence[int]]:
        self._record += data[: self._limit + 1 - len(self._record)]
        return ([bytes(self._record)], [1]) if final else ([], [])


class Sized:
    """Binary records: each after its length in four bytes, or each a protobuf field, itself a message."""

    _FIELD = re.compile(rb"\n([\x80-\xff]{0,4}[\0-\x7f])")

    def __init__(self, limit: int) -> None:
        self._limit, self._unread, self._skipping = limit, bytearray(), 0

    def feed(self, data: bytes, *, final: bool) -> tuple[list[bytes], None]:
        self._unread += data[self._skipping :]
        self._skipping, records = max(self._skipping - len(data), 0), []
        while field := self._FIELD.match(head := bytes(self._unread[:6])) or len(head) == 6:
            start, end = 4, 4 + int.from_bytes(head[:4])
            if isinstance(field, re.Match):
                start, end = 0, field.end() + sum((byte & 127) << 7 * at for at, byte in enumerate(field[1]))
            if len(self._unread) < (taken := min(end, start + self._limit + 1)):
                break
            records.append(bytes(self._unread[start:taken]))
            self._skipping = max(end - len(self._unread), 0)
            del self._unread[:end]
        return records + [bytes(self._unread)] * bool(final and self._unread), None


Framer = Lines | Objects | Whole | Sized


def _end(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    return found.end() if (found := pattern.match(data, start)) else start
