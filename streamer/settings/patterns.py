"""Patterns that choose keys: `db-*` over the whole key, or `{host=db-*, name!=disk}` over its labels."""

import re
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase

_TERM = re.compile(r"""\s*([^\s=!,~]+)\s*(!?=)(?![~=])\s*(?:"([^"]*)"|'([^']*)'|([^,="']*?))\s*(?:,|$)""")


class KeyPattern:
    def __init__(self, text: str) -> None:
        """Raises ValueError if it is in braces, but no list of labels."""
        self.text = text
        self._terms: list[tuple[str, bool, str]] = []  # A label, whether it must match, and a shell pattern.
        rest = text[1:-1].strip() if text[:1] + text[-1:] == "{}" and "=" in text else ""
        while rest:
            if not (term := _TERM.match(rest)):
                raise ValueError(f"{text!r} is no list of labels; write it as {{host=db-*, name!=disk}}")
            self._terms.append((term[1], term[2] == "=", term[3] or term[4] or term[5] or ""))
            rest = rest[term.end() :]

    def matches(self, key: str, labels_of: Callable[[str], Mapping[str, str]]) -> bool:
        """A label that the key lacks is empty."""
        if not self._terms:
            return key == self.text or fnmatchcase(key, self.text)
        labels = labels_of(key)
        return all(fnmatchcase(labels.get(name, ""), value) == wanted for name, wanted, value in self._terms)
