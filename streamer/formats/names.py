"""What a field's name says about it."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

# Best first.
TIME_NAMES = ("timestamp", "time_stamp", "datetime", "date_time", "ts", "event_time", "time", "date", "t")
_OTHER_TIMES = re.compile(
    r"(.+_)?(timestamps?|datetime|unixtime|ts)(_(utc|local|unix|s|ms|us|ns))?|.+_(at|date)|date_(utc|local)"
    r"|yyyymmdd"
    r"|(unix_?)?epoch(_(s|seconds|ms|millis|us|ns|time))?|time_(utc|local|unix(_nano)?|generated)"
    r"|(start|end|unix|utc|local|log|sample|record|created?|updated?|ingest|ingestion)_time"
)
_SUFFIX = re.compile(r"(?<=\S)\s*(\(.*\)|\[.*\]|\.\$(oid|number\w+))$")  # A unit, or a type of MongoDB's.
# Parts of a time. A short name, such as `hr` or `min`, is one only where it is needed to make the time.
_PARTS = {
    "year": re.compile(r"(?P<plain>year)|yr|yy|yyyy"),
    "month": re.compile(r"(?P<plain>month|year_?month|yyyymm)|mo|mon|mnth"),
    "day": re.compile(r"(?P<plain>day|day_?of_?month)|dy|dd"),
    "day of year": re.compile(r"(?P<plain>day_?of_?year|doy)"),
    "hour": re.compile(r"(?P<plain>hour|hour_?of_?day|hour_(ending|beginning))|hr|hh"),
    "minute": re.compile(r"(?P<plain>minute)|min|mn|mm"),
    "second": re.compile(r"(?P<plain>second)|sec|ss"),
    "quarter": re.compile(r"(?P<plain>quarter)|qtr"),
    "week": re.compile(r"(?P<plain>(iso_?|epi_?)?week(_?(no|number|of_?year))?)|wk"),
    "weekday": re.compile(r"(?P<plain>week_?day|day_?of_?week)"),
    "clock": re.compile(
        r"((start|begin|local|utc)_)?(time|clock)(_.+)?|start|from|interval|period|slot"
        r"|uhrzeit|zeit|heure|h?ora"
    ),
}
_ANY_PART = re.compile("|".join(part.pattern for part in _PARTS.values()).replace("?P<plain>", ""))
_OTHER_DATES = re.compile(r"(^|_)(birth|dob$|expir|due_|deadline|valid_)")
_BOOKKEEPING = re.compile("creat|updat|modif|ingest|insert|load|import|receiv")
_TIME_WORDS = re.compile(
    r"time|stamp|epoch|date|datum|fecha|zeit|yyyy|(^|[^a-z])(dt|ts|when|clock)([^a-z]|$)"
)
_SOURCES = (
    "sensor|device|host|server|node|machine|station|site|meter|item|instance|container|pod|interface|disk"
    "|gpu|channel|probe|asset|entity|series|metric|measurement|parameter|variable|tag|topic|symbol|ticker"
)
_SOURCE = re.compile(rf"(.+_)?({_SOURCES})_?(id|name|no|code)?|name|id|n|index|mac|location|room|column_1")
_NOT_MEASUREMENTS = {
    "a row number": re.compile(
        r"|unnamed_\d+|index|idx|row|(row|line|record|seq|sequence)_?(no|nr|num|number|index)|sequence"
        r"|(.+_)?seq|index_level_\d+"
    ),
    "an id": re.compile(
        rf"(.+_)?(id|uuid|guid)|id_.+|p?pid|[ug]id|(row|user|{_SOURCES})id|serial(_no|_number)?"
    ),
    "a label": re.compile(
        r"labels?|class|target|ground_truth|(is_?)?(anomaly|anomalous|outlier|fraud|attack)|changepoint"
        r"|(anomaly|class|true)_label"
    ),
}


@lru_cache(maxsize=2**15)
def words(name: str) -> str:
    """The last part of a path in snake case: `event.createdAt` gives `created_at`."""
    leaf = _SUFFIX.sub("", name).rstrip(".").rpartition(".")[2]
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", leaf).lower()))


@lru_cache(maxsize=2**15)
def time_rank(name: str) -> tuple[int, int] | None:
    """Lowest for the likeliest time field; None if the name is not a time's."""
    leaf = words(name)
    if leaf in TIME_NAMES:
        return name.count("."), TIME_NAMES.index(leaf)
    return (99, name.count(".")) if _OTHER_TIMES.fullmatch(leaf) else None


@lru_cache(maxsize=2**15)
def time_part(name: str) -> tuple[str, bool] | None:
    """The part of a time that the name could stand for, and whether it could stand for nothing else."""
    leaf = "mo" if name == "MM" else words(name)  # As in YYYY MM DD hh mm.
    for part, pattern in _PARTS.items() if _ANY_PART.fullmatch(leaf) else ():
        if found := pattern.fullmatch(leaf):
            return part, "." not in name and bool(found.groupdict().get("plain"))
    return None


def may_be_a_duration(name: str) -> bool:
    """Whether a time's name could as well be a measurement's: `t`, `time`, `update_time`."""
    leaf = words(name)
    return leaf in ("t", "time") or (leaf.endswith("_time") and leaf not in TIME_NAMES)


def speaks_of_time(name: str) -> bool:
    return bool(_TIME_WORDS.search(name.lower()))


def keeps_books(name: str) -> bool:
    """Whether a time is named like that of a row's making or changing, rather than of a measurement."""
    return bool(_BOOKKEEPING.search(name.lower()))


def lies_within_a_time(name: str) -> bool:
    """Whether the field's parent is a time, as that of `timestamp.nanos` is."""
    return words(name.rpartition(".")[0]) in ("timestamp", "time_stamp")


def names_a_source(name: str) -> bool:
    """Whether the field is named like one that says which series a point is of."""
    return bool(_SOURCE.fullmatch(words(name)))


def dates_something_else(name: str) -> bool:
    return bool(_OTHER_DATES.search(words(name)))


def not_a_measurement(name: str) -> str | None:
    """What the name marks the field as, if it is a row number, an id or a label."""
    leaf = words(name)
    if not leaf and name not in ("", "#"):
        return None
    if name in ("No", "No.", "Nr", "Nr."):  # But NO is a gas.
        return "a row number"
    return next((kind for kind, pattern in _NOT_MEASUREMENTS.items() if pattern.fullmatch(leaf)), None)


def numbers_rows(name: str) -> bool:
    return not_a_measurement(name) == "a row number"


def matches(name: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern is the field's name, the name of a parent, or a shell pattern for it."""
    return any(name == p or name.startswith(f"{p}.") or fnmatchcase(name, p) for p in patterns)
