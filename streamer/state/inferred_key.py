"""The key fields that were inferred for a folder's models, so that later inputs are read the same way."""

import json

from streamer.state.sqlite import SqliteStore

NOTE = "inferred key"


def load(store: SqliteStore) -> tuple[str, ...] | None:
    """Empty if its models were built without one; None if it has no models yet."""
    return tuple(json.loads(store.notes().get(NOTE, b"[]"))) if store.count() else None


def note(fields: tuple[str, ...] | None) -> dict[str, bytes]:
    """For `SqliteStore.save`."""
    return {NOTE: json.dumps(fields).encode()} if fields else {}
