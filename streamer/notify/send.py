"""Sends one queue to its receiver, on a thread of its own."""

import logging
import math
import random
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx
import msgspec

from streamer.errors import StreamerError
from streamer.notify.alert import Notice
from streamer.notify.deadline import Deadline
from streamer.notify.queue import NoticeQueue
from streamer.notify.receivers import Receiver

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 30.0
LONGEST_RETRY_AFTER_SECONDS = 600
# These blame the notice, so that a retry would only hold up the rest. All else blames the receiver.
REFUSALS = (400, 413, 422)
COMPLAINT_SECONDS = 300.0  # Between log lines about one outage.
GATHER_POLL_SECONDS = 0.25
HEADERS = {"Content-Type": "application/json", "User-Agent": "streamer"}


class Failure(NamedTuple):
    text: str  # Safe to log: it holds no part of the URL or of the reply.
    refused: bool = False
    retry_after_seconds: float = 0


class Sender:
    """`changes` guards the queue, and is notified when it gains notices."""

    def __init__(self, receiver: Receiver, queue: NoticeQueue, changes: threading.Condition) -> None:
        self.receiver = receiver
        self.queue = queue
        self.failures = 0
        self._changes = changes
        try:
            self._client = httpx.Client(timeout=receiver.settings.timeout_seconds, headers=HEADERS)
        except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:  # Its text may hold a password.
            remedy = "check SSL_CERT_FILE and the *_PROXY variables"
            raise StreamerError(f"cannot set up {receiver.name} ({type(error).__name__}); {remedy}") from None
        self._deadline = Deadline(receiver.settings.timeout_seconds)
        self._complained = -math.inf
        self._pause = 0.0  # Before the next attempt; 0 while all is well.
        self._hurried = threading.Event()
        self._stopped = threading.Event()
        # A daemon, so that a receiver that hangs cannot keep the process alive.
        threading.Thread(target=self._work, name=receiver.name, daemon=True).start()

    def hurry(self) -> None:
        """Stop backing off: the process is about to end."""
        self._hurried.set()

    def stop(self) -> None:
        self._stopped.set()
        self._hurried.set()
        with self._changes:
            self._changes.notify_all()

    def _work(self) -> None:
        with self._client:
            while notices := self._next():
                failure = self._post(notices)
                self._record(notices, failure)
                if failure and not failure.refused:
                    self._stopped.wait(max(failure.retry_after_seconds, FIRST_PAUSE_SECONDS / 2))
                    self._hurried.wait(self._pause * random.uniform(0.5, 1))

    def _next(self) -> list[Notice]:
        def choose(waiting: Iterable[Notice]) -> list[Notice]:
            return self.receiver.choose(waiting, time.time(), self._hurried.is_set())

        while not self._stopped.is_set():
            with self._changes:
                self._changes.wait_for(lambda: self.queue or self._stopped.is_set())
                if not self._stopped.is_set() and (notices := self.queue.take(choose, time.time())):
                    return notices
                gathering = bool(self.queue)
            if gathering:
                self._hurried.wait(GATHER_POLL_SECONDS)
        return []

    def _post(self, notices: Sequence[Notice]) -> Failure | None:
        try:
            body = msgspec.json.encode(self.receiver.body(notices, time.time()))
            traced = {"trace": self._deadline.trace}
            request = self._client.stream("POST", self.receiver.url, content=body, extensions=traced)
            with self._deadline.running(), request as reply:
                if reply.is_success:
                    _skim(reply)
                    return None
        except Exception as error:  # Whatever went wrong, this thread must live to try again.
            if self._deadline.passed:
                return Failure("no answer within notify.timeout_seconds")
            cause = f": {error}" if isinstance(error, httpx.NetworkError) else ""
            return Failure(
                type(error).__name__ + cause.replace(urlsplit(self.receiver.url).hostname or "", "HOST")
            )
        wait = reply.headers.get("Retry-After", "")
        return Failure(
            f"HTTP {reply.status_code} {httpx.codes.get_reason_phrase(reply.status_code)}".strip(),
            refused=reply.status_code in REFUSALS,
            retry_after_seconds=min(float(wait), LONGEST_RETRY_AFTER_SECONDS) if wait.isdecimal() else 0,
        )

    def _record(self, notices: Sequence[Notice], failure: Failure | None) -> None:
        name = self.receiver.name
        if failure is None:
            self.receiver.delivered(notices, time.time())
            if self._pause:
                log.info("%s takes alerts again", name)
            self._pause = 0.0
        elif failure.refused:
            log.warning("%s refused an alert (%s); dropped: %s", name, failure.text, notices[0].summary())
        else:
            if not self._pause or time.monotonic() - self._complained > COMPLAINT_SECONDS:
                self._complained = time.monotonic()
                log.warning("%s takes no alerts (%s); they will wait for it", name, failure.text)
            self._pause = min(2 * self._pause or FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS)
        with self._changes:
            self.failures += failure is not None
            if failure is None or failure.refused:
                self.queue.settle(notices, dropped="refused" if failure else None)


def _skim(reply: httpx.Response) -> None:
    """Read a short reply to its end, which lets the connection serve again; abandon a long one."""
    with suppress(httpx.HTTPError):
        for _ in islice(reply.iter_raw(), 4):
            pass
