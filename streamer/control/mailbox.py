"""Commands on their way to whoever holds a state folder: one file each, beside the database."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from streamer.control.command import MAX_RECEIPTS, Command

if TYPE_CHECKING:
    from streamer.control.controls import Controls

log = logging.getLogger(__name__)


class Mailbox:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def post(self, command: Command) -> None:
        """Raises OSError."""
        draft = self._path(command).with_suffix(".new")
        draft.write_bytes(msgspec.json.encode(command))
        draft.chmod(0o644)  # The detector may be another user.
        draft.rename(self._path(command))

    def withdraw(self, command: Command) -> None:
        self._path(command).unlink(missing_ok=True)

    def waiting(self) -> list[Path]:
        return sorted(self._folder.glob("command-*.json"))

    def serve(self, controls: Controls, save: Callable[[], object]) -> None:
        """A file goes only once its effect is saved, and its receipt keeps it from taking effect twice."""
        paths = self.waiting()[:MAX_RECEIPTS]
        for path in paths:
            try:
                command = msgspec.json.decode(path.read_bytes(), type=Command)
            except FileNotFoundError:
                continue
            except (OSError, msgspec.DecodeError) as error:
                log.warning("skipped %s, which is no command that this release can read: %s", path, error)
                continue
            if command.id not in controls.journal.receipts:
                controls.apply(command)
        save()
        for path in paths:
            with suppress(OSError):
                path.unlink()

    def _path(self, command: Command) -> Path:
        return self._folder / f"command-{command.id}.json"
