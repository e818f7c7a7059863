"""Lines of `key=value` pairs, as logs and `ping` write them."""

import re

from streamer.formats import units
from streamer.formats.documents.agents.shape import Reading, Shape
from streamer.formats.points import AgentSeries, as_text

_KEY = r"[A-Za-z_@%][\w.\-/%#]*+"
START = re.compile(rf"\s*+{_KEY}=".encode())
# Two pairs, or a number's alone.
PAIRS = re.compile(rf"^{_KEY}=-?[\d.]++\s*$|^(?>.*?(?:^|\s){_KEY}=).*[\s,;|]{_KEY}=".encode())

_PAIR = re.compile(
    rf'(?:^|(?<=[\s,;|]))({_KEY})=(?:"((?:[^"\\]++|\\.)*+)"'
    rf"|(-?[\d.]++ {units.PATTERN}|\S*?)(?=[,;|]?(?:\s|$)|[,;|]{_KEY}=))"
)
_LEADING_TIME = re.compile(r"\s*\[?(\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d[\w:.,+-]*+|1\d{9}(?:\.\d+)?)\]?:? ")


def read(raw: bytes) -> list[Reading]:
    """A reading for each line that has a pair. Other words are passed over, but for a time at the start."""
    readings: list[Reading] = []
    for line in as_text(raw).split("\n"):
        if not line.startswith("#") and (pairs := _PAIR.findall(line)):
            values = {key: bare or re.sub(r'\\(["\\])', r"\1", quoted) for key, quoted, bare in pairs}
            stamp = _LEADING_TIME.match(line)
            values = {"timestamp": stamp[1]} | values if stamp else values
            readings.append((_LOGFMT, None, values, values.values()))
    return readings


_LOGFMT = AgentSeries("logfmt", "", {})
MESSAGE, LINE = Shape(START, read), Shape(re.compile(b""), read)
