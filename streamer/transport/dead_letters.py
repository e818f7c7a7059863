"""The record that carries a rejected input, whole, with the reason."""

import base64

import msgspec

from streamer.batch import Batch, Results


def dead_letters(batch: Batch) -> list[bytes]:
    """One JSON object for each reject, with no line end."""
    letters = []
    for reject in batch.rejects:
        letter = {
            "offset": reject.offset,
            "partition": batch.partition,
            "line": reject.line,
            "reason": reject.reason,
            "detail": reject.detail,
        }
        try:
            letter["record"] = reject.raw.decode()
        except UnicodeDecodeError:
            letter["record_base64"] = base64.b64encode(reject.raw).decode()
        letters.append(
            msgspec.json.encode({name: value for name, value in letter.items() if value is not None})
        )
    return letters


def dead_letter_lines(results: Results) -> bytes:
    return b"".join(letter + b"\n" for letter in dead_letters(results.batch))
