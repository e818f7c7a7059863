"""What a field's name says about it."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

# Best first.
TIME_NAMES = ("timestamp", "time_stamp", "datetime", "date_time", "ts", "event_time", "time", "date", "t")
_OTHER_TIMES = re.compile(
    r"(.+_)?(timestamps?|datetime|unixtime|ts)(_(utc|local|unix|s|ms|us|ns))?|.+_(at|date)|date_(utc|local)"
    r"|(unix_?)?epoch(_(s|seconds|ms|millis|us|ns|time))?|time_(utc|local|unix(_nano)?|generated)"
    r"|(start|end|unix|utc|local|log|sample|record|created?|updated?|ingest|ingestion)_time"
)
# Parts of a time. A short name, such as `hr` or `min`, is one only where it is needed to make the time.
_PARTS = {
    "year": re.compile(r"(?P<plain>year)|yr|yyyy"),
    "month": re.compile(r"(?P<plain>month|year_?month|yyyymm)|mo|mon|mnth"),
    "day": re.compile(r"(?P<plain>day|day_?of_?month)|dy|dd"),
    "day of year": re.compile(r"(?P<plain>day_?of_?year|doy)"),
    "hour": re.compile(r"(?P<plain>hour|hour_?of_?day|hour_(ending|beginning))|hr|hh"),
    "minute": re.compile(r"(?P<plain>minute)|min|mn|mm"),
    "second": re.compile(r"(?P<plain>second)|sec|ss"),
    "quarter": re.compile(r"(?P<plain>quarter)|qtr"),
    "week": re.compile(r"(?P<plain>week|week_?day|day_?of_?week)"),
    "clock": re.compile(
        r"((start|begin|local|utc)_)?(time|clock)(_.+)?|start|from|interval|period|slot"
        r"|uhrzeit|zeit|heure|h?ora"
    ),
}
_ANY_PART = re.compile("|".join(part.pattern for part in _PARTS.values()).replace("?P<plain>", ""))
_OTHER_DATES = re.compile(r"(^|_)(birth|dob$|expir|due_|deadline|valid_)")
_NOT_MEASUREMENTS = {
    "a row number": re.compile(
        r"|unnamed_\d+|index|idx|row|(row|line|record|seq|sequence)_?(no|nr|num|number|index)|sequence"
        r"|(.+_)?seq|index_level_\d+"
    ),
    "an id": re.compile(r"(.+_)?(id|uuid|guid)|id_.+|p?pid|[ug]id|rowid|serial(_no|_number)?"),
    "a label": re.compile(
        r"labels?|class|target|ground_truth|(is_?)?(anomaly|anomalous|outlier|fraud|attack)|changepoint"
        r"|(anomaly|class|true)_label"
    ),
}


@lru_cache(maxsize=2**15)
def words(name: str) -> str:
    """The last part of a path in snake case: `event.createdAt` gives `created_at`."""
    leaf = re.sub(r"(?<=\S)\s*(\(.*\)|\[.*\])$", "", name).rstrip(".").rpartition(".")[2]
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
    leaf = words(name)
    for part, pattern in _PARTS.items() if _ANY_PART.fullmatch(leaf) else ():
        if found := pattern.fullmatch(leaf):
            return part, "." not in name and bool(found.groupdict().get("plain"))
    return None


def may_be_a_duration(name: str) -> bool:
    """Whether a time's name could as well be a measurement's: `t`, `time`, `update_time`."""
    leaf = words(name)
    return leaf in ("t", "time") or (leaf.endswith("_time") and leaf not in TIME_NAMES)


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


def matches(name: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern is the field's name, the name of a parent, or a shell pattern for it."""
    return any(name == p or name.startswith(f"{p}.") or fnmatchcase(name, p) for p in patterns)
