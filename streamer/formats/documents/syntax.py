"""JSON as programs really write it."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from streamer.formats.documents.nested import TOO_DEEP
from streamer.formats.points import Fault, as_text

UNREADABLE = (ValueError, RecursionError, msgspec.DecodeError)

decode_json = msgspec.json.Decoder().decode
_LENIENT_JSON = msgspec.json.Decoder(float_hook=float)
# Python and JavaScript write these, though JSON has no such numbers.
_NOT_FINITE = re.compile(r'("(?:[^"\\]|\\.)*+"?)|-?Infinity|NaN')


def each(
    usual: Callable[[Any], Any], careful: Callable[[Any], Any], items: Sequence[Any], faults: dict[int, Fault]
) -> list[Any]:
    """What `usual` makes of each item, or where that fails, `careful`. None for an item with a fault."""
    done: list[Any] = []
    results = map(usual, items)
    while len(done) < len(items):
        try:
            done.extend(results)  # What came before a failure stays, and the map goes on after it.
        except (Fault, *UNREADABLE):
            try:
                done.append(None if len(done) in faults else careful(items[len(done)]))
            except Fault as fault:
                faults[len(done)] = Fault(fault.reason, fault.detail)
                done.append(None)
    return done


def lenient_json(raw: bytes) -> Any:
    """Several objects, one to a line, come as an array."""
    text = as_text(raw)
    if "NaN" in text or "Infinity" in text:
        text = _NOT_FINITE.sub(lambda found: found[1] or "null", text)
    try:
        several = _LENIENT_JSON.decode_lines(text)
    except RecursionError:
        raise TOO_DEEP.with_traceback(None) from None
    except UNREADABLE as error:
        raise Fault("malformed", f"not JSON: {str(error).removeprefix('JSON is malformed: ')}") from None
    if len(several) > 1 and not all(type(document) is dict for document in several):
        raise Fault("malformed", "not JSON: trailing characters")
    return several[0] if len(several) == 1 else several


@lru_cache(maxsize=16)
def template(names: tuple[str, ...]) -> Callable[[bytes], Any]:
    """Decodes an object with just these names to a struct, at half the cost of a dict."""
    slots = {f"field_{place}": name for place, name in enumerate(names)}
    try:
        record = msgspec.defstruct("Record", list(slots), rename=slots, forbid_unknown_fields=True, gc=False)
    except ValueError:  # A struct cannot have every name that JSON can.
        return decode_json
    return msgspec.json.Decoder(record).decode
