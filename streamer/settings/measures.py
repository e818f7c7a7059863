"""What is measured in a window: `count`, `p99(latency_ms)`, `share(status>=500)`. Parsed, never run."""

import functools
import math
import re
from typing import NamedTuple

OF_NUMBERS = ("sum", "mean", "min", "max", "percentile")
ALIASES = {"avg": "mean", "median": "p50"}
FORMS = (
    "count; sum, mean, min, max, distinct or a percentile of a field, as in p99(latency_ms); "
    "or the count or share of a condition, as in share(status>=500)"
)

_QUOTED = r"\"[^\"]*\"|'[^']*'"
_CALL = re.compile(r"([\w.]+)\s*(?:\((.*)\))?", re.DOTALL)
_FIELD = rf"{_QUOTED}|[^=!<>~\"']+?"
_CONDITION = re.compile(rf"({_FIELD})\s*(==|=|!=|<=|>=|<|>|!~|~)\s*({_QUOTED}|[^=!<>~\"'&|]+)")
_JOINED = re.compile(r"\s(and|or)\s", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class Condition(NamedTuple):
    field: str
    operator: str  # ==, !=, <, <=, >, >=, or ~ and !~ for "contains".
    value: float | str

    def __str__(self) -> str:
        return f"({self.field}{self.operator}{self.value!r})"


class Measure(NamedTuple):
    name: str  # As it was written, which names its feature.
    kind: str  # count, share, distinct, or one of OF_NUMBERS.
    field: str = ""
    condition: Condition | None = None
    quantile: float = math.nan

    @property
    def reads_text(self) -> bool:
        return self.kind == "distinct" or bool(self.condition and isinstance(self.condition.value, str))

    @property
    def column(self) -> str:
        """Its input among an event's numbers. The decoder turns text into a flag or a hash."""
        return str(self.condition or f"distinct({self.field})") if self.reads_text else self.field


def split(text: str) -> list[str]:
    """The measures between commas, other than commas in brackets or quotes."""
    found = re.findall(rf"(?:\((?:{_QUOTED}|[^)])*+\)|[^,])+", text)
    return [item.strip() for item in found if item.strip()]


@functools.lru_cache(maxsize=1024)
def parse(text: str) -> Measure:
    """Raises ValueError with the remedy."""
    if not (call := _CALL.fullmatch(name := text.strip())):
        raise ValueError(f"use {FORMS}")
    kind, inside = ALIASES.get(call[1].lower(), call[1].lower()), (call[2] or "").strip()
    if kind == "count" and inside in ("", "*"):
        return Measure(name, kind)
    if kind in ("count", "share"):
        condition = _condition(inside, kind)
        return Measure(name, kind, condition.field, condition)
    quantile = math.nan
    if re.fullmatch(r"p\d+(\.\d+)?", kind):
        kind, quantile = "percentile", float(kind[1:]) / 100
        if quantile > 1:
            raise ValueError("use a percentile from p0 to p100, such as p99.9")
    elif kind == "percentile" or kind not in (*OF_NUMBERS, "distinct"):
        raise ValueError(f"use {FORMS}")
    if not re.fullmatch(_FIELD, inside):
        raise ValueError(
            f"name one field, as in {call[1]}(latency_ms); only count and share take a condition"
        )
    return Measure(name, kind, _unquoted(inside), quantile=quantile)


def _condition(text: str, kind: str) -> Condition:
    found = _CONDITION.fullmatch(text)
    if not found or (_JOINED.search(found[3]) and found[3] == _unquoted(found[3])):
        raise ValueError(
            f"give one condition, as in {kind}(status>=500) or {kind}(level==error), with == != < <= > >= "
            "or ~ (contains); quote text that holds such signs"
        )
    field, operator, value = _unquoted(found[1]), "==" if found[2] == "=" else found[2], found[3]
    if "~" not in operator and _NUMBER.fullmatch(value):
        return Condition(field, operator, float(value))
    if operator[0] in "<>":
        raise ValueError(f"{operator} needs a plain number after it")
    return Condition(field, operator, _unquoted(value))


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text
