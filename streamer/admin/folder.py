"""A state folder. Whoever holds it carries out commands: the detector or, if none runs, this process."""

import time
from collections.abc import Iterator
from contextlib import ExitStack

from msgspec.structs import replace

from streamer.admin.target import Receipts, fitted
from streamer.control.command import NOTE, Command, Journal
from streamer.control.mailbox import Mailbox
from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.state.sqlite import InUse, SqliteStore, is_written

POLL_SECONDS = 0.05
SAVE_SECONDS = 10.0


class FolderTarget:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._open = settings, ExitStack()
        self._store = self._open.enter_context(
            SqliteStore(str(settings.state.dir), read_only=True, lock=False)
        )
        self._folder, self._mailbox = self._store.folder, Mailbox(self._store.folder)

    def send(self, command: Command, seconds: float) -> Receipts:
        try:
            self._mailbox.post(command)
        except OSError as error:
            raise StreamerError(f"cannot leave a command in {self._folder}: {error.strerror}") from None
        deadline = time.monotonic() + seconds
        while command.id not in self._journal().receipts and time.monotonic() < deadline:
            if is_written(self._folder):
                time.sleep(POLL_SECONDS)
                continue
            try:
                self._serve()
            except StreamerError as error:
                if not (isinstance(error, InUse) and is_written(self._folder)):
                    self._mailbox.withdraw(command)
                    raise
        return {None: self._journal().receipts.get(command.id)}

    def refresh(self) -> bool:
        try:
            return not is_written(self._folder) or all(self.send(Command("save"), SAVE_SECONDS).values())
        except StreamerError:
            return False

    def read(self) -> Iterator[tuple[Journal, dict[str, bytes]]]:
        journal = self._journal()
        return ((journal, records) for records in self._store.chunks())

    def close(self) -> None:
        self._open.close()

    def _journal(self) -> Journal:
        return Journal.load(self._store.notes().get(NOTE))

    def _serve(self) -> None:
        from streamer.control.controls import Controls  # Here, since they load numba.
        from streamer.detector.scorer import Scorer

        with SqliteStore(self._folder) as store:
            journal, settings = Journal.load(store.notes().get(NOTE)), fitted(self._settings, store.chunks())
            source = replace(settings.input, key=settings.input.key or journal.key_fields)
            scorer = Scorer(
                replace(settings, input=source, state=replace(settings.state, frozen=False)), store
            )
            controls = Controls(scorer, journal, None)
            self._mailbox.serve(controls, lambda: store.save(scorer.snapshot(), {NOTE: journal.dump()}))
