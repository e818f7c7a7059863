"""Python's values as JSON would give them, so that the command line's rules apply."""

from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

_PLAIN = frozenset({str, float, int, bool, type(None)})


def plain(value: Any) -> Any:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, dict):
        return {str(name): plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(plain, value))
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' gaps.
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        return plain(value.astype(f"{value.dtype.kind}8[us]").item())
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value := getattr(value, "start_time", value), date | time):  # A pandas Period has a start.
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    return float(value) if isinstance(value, Decimal) or hasattr(value, "__float__") else str(value)
