"""Keeps users' text from acting on a terminal."""


def printable(text: str) -> str:
    """`text` on one line, with control characters spelled out as in a Python string."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
