"""The little that must be known of a query's text."""

import re

from streamer.settings.prometheus import WRITTEN_PREFIX

_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|`[^`]*+`|#.*""")
_MATCHERS = re.compile(r"(?<![\w:])([\w:]*+)\s*+\{([^{}]*+)\}")
_OPERATORS = {"", "and", "or", "unless", "bool", "atan2", "group_left", "group_right"}
_SELECTOR = r"\s*+([a-zA-Z_:][\w:]*+)\s*+(?:\{[^{}]*+\})?\s*+"
_GROUPING = r"(?:\s*+(?:by|without)\s*+\([^()]*+\))?\s*+"


def selected(query: str) -> str | None:
    """The metric, if the query is one selector and no more."""
    found = re.fullmatch(_SELECTOR, _masked(query))
    return found and found[1]


def summed(query: str) -> str | None:
    """The metric, if the query only adds up its series."""
    found = re.fullmatch(rf"\s*+sum{_GROUPING}\({_SELECTOR}\){_GROUPING}", _masked(query), re.IGNORECASE)
    return found and found[1]


def without_repeats(selector: str, step_seconds: int) -> str:
    """A step with no new sample would repeat the last: for a counter, a rate of zero and then a burst."""
    return f"last_over_time({selector}\n[{step_seconds * 1000 - 1}ms])"


def without_own_series(query: str) -> str:
    """Keep selectors such as `{job="api"}` off what remote write sends, which has the input's labels."""
    for found in reversed(list(_MATCHERS.finditer(_masked(query)))):
        start, end = found.span(2)
        if found[1].lower() in _OPERATORS and WRITTEN_PREFIX not in query[start:end]:
            query = f'{query[:start]}__name__!~"{WRITTEN_PREFIX}.*",{query[start:]}'
    return query


def _masked(query: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda found: " " * len(found[0]), query)
