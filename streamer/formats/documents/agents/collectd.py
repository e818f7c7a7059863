"""collectd: `[{"values": [], "dsnames": [], "dstypes": [], "time", "host", "plugin", "type"}]`."""

import glob

from streamer.formats import keys
from streamer.formats.documents.agents.reading import Document, Reading, Shape
from streamer.formats.points import Fault

IDENTITY = ("host", "plugin_instance", "type", "type_instance")


def read(record: Document) -> list[Reading] | None:
    values, names, types = record["values"], record["dsnames"], record["dstypes"]
    if not (type(values) is type(names) is type(types) is list and len(values) == len(names) == len(types)):
        raise Fault("malformed", "collectd's values, dsnames and dstypes are not lists of one length")
    plugin, names = keys.text(record["plugin"]), list(map(keys.text, names))
    tags = {tag: record[tag] for tag in IDENTITY if record.get(tag)}
    counters = tuple(
        glob.escape(n) for n, kind in zip(names, types, strict=True) if kind in ("derive", "counter")
    )
    fields, series = dict(zip(names, values, strict=True)), keys.series(plugin, tags)
    return [
        Reading("collectd JSON", fields, series, record.get("time"), {"plugin": plugin, **tags}, counters)
    ]


SHAPES = [Shape(frozenset({"values", "dsnames", "dstypes", "plugin"}), read)]
