"""collectd: `[{"values": [], "dsnames": [], "dstypes": [], "time", "host", "plugin", "type"}]`.

With `StoreRates`, the default for Kafka but not for HTTP, collectd turns its counters into rates and
still calls them `derive`. Nothing in a message shows that setting, but a total is a whole number.
"""

import glob
from functools import partial
from typing import Any

import msgspec

from streamer.formats import keys
from streamer.formats.documents.agents.shape import Reading, Shape, having, remembered
from streamer.formats.points import NO_COUNTERS, AgentSeries, Counters, Fault
from streamer.settings.input import Input


class _Values(msgspec.Struct, gc=False):
    values: list[Any]
    dsnames: msgspec.Raw
    dstypes: msgspec.Raw
    plugin: str
    host: str = ""
    plugin_instance: str | int | None = ""
    type: str = ""
    type_instance: str | int | None = ""
    time: Any = None


_decode = msgspec.json.Decoder(list[_Values] | _Values).decode
_decode_naming = msgspec.json.Decoder(tuple[list[Any], list[str], list[str]]).decode
_encode = msgspec.json.Encoder().encode
_IDENTITY = ("host", "plugin", "plugin_instance", "type", "type_instance")


def shapes(settings: Input) -> list[Shape]:
    return [Shape(having(dsnames=list, dstypes=list), partial(read, settings.key))]


def read(key_fields: tuple[str, ...], raw: bytes) -> list[Reading]:
    readings: list[Reading] = []
    for one in decoded if isinstance(decoded := _decode(raw), list) else [decoded]:
        identity = one.host, one.plugin, one.plugin_instance, one.type, one.type_instance
        names, as_totals, as_rates = _series(_encode((identity, one.dsnames, one.dstypes)), key_fields)
        if len(one.values) != len(names):
            raise Fault("malformed", "collectd's values, dsnames and dstypes are not of one length")
        series = as_rates if float in map(type, one.values) else as_totals
        readings.append((series, one.time, names, one.values))
    return readings


@remembered
def _series(written: bytes, key_fields: tuple[str, ...]) -> tuple[list[str], AgentSeries, AgentSeries]:
    """The features' names, and the series with whole values and with fractions."""
    identity, names, types = _decode_naming(written)
    tags = {tag: value for tag, value in zip(_IDENTITY, identity, strict=True) if value}
    if key_fields:  # Nearly every dsname is `value`, so what the key leaves out goes into the name.
        prefix = "".join(f"{value}." for tag, value in tags.items() if tag not in key_fields)
        names = [prefix + name for name in names]
    kinds = zip(names, types, strict=False)
    counters = _suspecting(tuple(name for name, kind in kinds if kind in ("derive", "counter")))
    key = keys.series(identity[1], {tag: value for tag, value in tags.items() if tag != "plugin"})
    return names, AgentSeries("collectd JSON", key, tags, counters), AgentSeries("collectd JSON", key, tags)


@remembered
def _suspecting(names: tuple[str, ...]) -> Counters:
    return Counters((), tuple(map(glob.escape, names))) if names else NO_COUNTERS
