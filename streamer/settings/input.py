"""Where points come from, and how to read them."""

import codecs
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from streamer.settings.section import Count
from streamer.settings.times import moment
from streamer.settings.windows import Windowing

TABLE_FORMATS = ("csv", "tsv", "columns")
AGENT_FORMATS = ("telegraf", "prometheus", "vector", "collectd", "metricbeat", "debezium", "otlp")
FORMATS = ("json", *TABLE_FORMATS, "parquet", "influx", "logfmt", "avro", *AGENT_FORMATS)


class Input(Windowing):
    source: str = "-"
    format: str | None = None
    key: tuple[str, ...] = ()
    infer_key: bool = True  # With no `key`, a long table is split by the columns that name its series.
    time: tuple[str, ...] = ()  # One field, or the parts of a time from the largest down.
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    missing: tuple[float, ...] = ()  # Numbers that stand for no value, such as -999.
    since: str | None = None  # Of a source that has a history: a time, or how long ago.
    until: str | None = None
    dead_letter: str | None = None  # A file or a Kafka topic's URL.
    kafka_key: bool = True  # A message with no key in its payload takes its Kafka key.
    schema_registry: str | None = None
    columns: tuple[str, ...] = ()  # The names of a table that has no header.
    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    time_format: str | None = None
    timezone: str = "UTC"  # Of times that state none.
    encoding: str = "utf-8"
    max_record_bytes: Count = 4 * 2**20
    max_fields: Count = 10_000

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.measures and self.features:
            raise ValueError("features has no effect beside measures, which name their fields; leave it out")
        if self.format not in (None, *FORMATS):
            raise ValueError(f"format is {self.format!r}; use one of {', '.join(FORMATS)}")
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"timezone is {self.timezone!r}; use a name such as 'Europe/Rome'") from None
        try:
            codecs.encode("", self.encoding).decode(self.encoding)
        except (LookupError, TypeError, AttributeError):
            raise ValueError(f"encoding is {self.encoding!r}; use a name such as 'cp1252'") from None
        for name, text in (("since", self.since), ("until", self.until)):
            try:
                moment(text or "now", 0, self.timezone)
            except (ValueError, OverflowError):
                raise ValueError(f"{name} is {text!r}; use 14d, 90m, 2026-01-05T12:00Z or now") from None
        if self.schema_registry and not self.schema_registry.startswith(("http://", "https://")):
            raise ValueError("schema_registry must start with http:// or https://")
