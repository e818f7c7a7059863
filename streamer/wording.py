"""Numbers, times and reasons as people read them, for the terminal and the report."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from streamer.batch import Reason
from streamer.logs import printable

COMPLAINTS = {
    "range": "was {}, expected {}",
    "combination": "was {}, but the nearest known pattern has {}",
    "jump": "jumped to {} from about {}",
    "season": "was {}, expected {} at this time",
    "shift": "has shifted: was {}, expected {}",
    "noisy": "is noisier than usual: was {}, normally stays near {}",
    "flat": "is flatter than usual: was {}, normally moves around {}",
    "shape": "{} ends a stretch of an unusual shape, expected {}",
    "unknown": "was {}, and the frozen model has not learned it",
    "overdue": "{} is overdue to change as it usually does, expected {}",
    "limit": "{}, past its limit of {}",
}


def number(value: float, digits: int = 3) -> str:
    if not math.isfinite(value):
        return "missing" if math.isnan(value) else str(value)
    if value and not 1e-4 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    whole_digits = math.floor(math.log10(abs(value))) + 1 if value else 1
    text = f"{value:,.{max(digits - whole_digits, 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def contrast(reason: Reason) -> tuple[str, str]:
    """The value and the expected one, with enough digits to tell them apart."""
    pairs = [(number(reason.value, digits), number(reason.expected, digits)) for digits in range(3, 13)]
    return next((pair for pair in pairs if pair[0] != pair[1]), pairs[0])


def explanation(reasons: Sequence[Reason], name: Callable[[str], str] = printable) -> str:
    """`name` makes a feature's name safe to show."""
    return "; ".join(f"{name(reason.feature)} {complaint(reason)}" for reason in reasons)


def new_levels(levels: Sequence[Reason], name: Callable[[str], str] = printable) -> str:
    """Of an incident that adapted."""
    return "; ".join(
        "{} is now {}, and was {}".format(name(each.feature), *contrast(each)) for each in levels
    )


def complaint(reason: Reason) -> str:
    return COMPLAINTS[reason.kind].format(*contrast(reason))


def count(amount: int, noun: str, plural: str | None = None) -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def span(seconds: float) -> str:
    for unit, size, least in (("days", 86_400, 2), ("h", 3600, 1), ("min", 60, 1)):
        if seconds >= least * size:
            return f"{number(seconds / size, 2)} {unit}"
    return f"{number(seconds, 2)} s"


def moment(time: np.datetime64, offset: int) -> str:
    """A point's time in UTC, or its offset if it has none."""
    if np.isnat(time):
        return f"offset {offset}"
    return str(np.datetime_as_string(time, unit="s")).replace("T", " ")
