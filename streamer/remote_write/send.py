"""Posts the backlog, one request at a time so that each series stays in order."""

import logging
import math
import random
import threading
import time

import httpx

from streamer.remote_write import wire
from streamer.remote_write.backlog import RECENT_SECONDS, Backlog
from streamer.remote_write.samples import Samples
from streamer.settings.prometheus import RemoteWrite
from streamer.transport import http

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 15.0
COMPLAINT_SECONDS = 300.0  # Between log lines about one kind of trouble.
MAX_QUOTED_BYTES = 300
REMEDIES = {
    401: "check the login under [remote_write]",
    403: "check the login and the tenant under [remote_write]",
    404: "check the URL; Prometheus needs --web.enable-remote-write-receiver",
}


class SampleSender:
    def __init__(self, settings: RemoteWrite, backlog: Backlog) -> None:
        self.failing = False  # Whether a request is waiting to be tried again.
        url = httpx.URL(settings.url or "")
        self._url = url if url.path != "/" else url.copy_with(path="/api/v1/write")
        self._client = http.client(settings, "remote_write", settings.timeout_seconds, wire.HEADERS)
        self._backlog = backlog
        self._complained: dict[object, float] = {}
        self._hurried, self._stopped = threading.Event(), threading.Event()
        # A daemon, so that a receiver that hangs cannot keep the process alive.
        threading.Thread(target=self._work, name="remote write", daemon=True).start()

    def hurry(self) -> None:
        """Stop backing off: the process is about to end."""
        self._hurried.set()

    def stop(self) -> None:
        self._stopped.set()

    def _work(self) -> None:
        while True:
            for samples in self._backlog.requests():
                body, pause = wire.request(*samples), FIRST_PAUSE_SECONDS
                while (least_pause := self._post(samples, body)) is not None:
                    self.failing = True
                    self._hurried.wait(pause * random.uniform(0.5, 1))
                    if self._stopped.wait(max(least_pause, FIRST_PAUSE_SECONDS)):
                        return
                    pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
                if self.failing and self._complained.pop("outage", 0):
                    log.info("remote write: the receiver answers again")
                self.failing = False

    def _post(self, samples: Samples, body: bytes) -> float | None:
        """Settles the samples, or returns the seconds that the receiver wants before another try."""
        try:
            with self._client.stream("POST", self._url, content=body) as reply:
                said = b""
                for chunk in reply.iter_raw():
                    if len(said := said + chunk) > MAX_QUOTED_BYTES:
                        break
        except Exception as error:  # Whatever went wrong, this thread must live to try again.
            self._complain("outage", f"no answer ({http.describe(error)}); samples will wait")
            return 0
        code = reply.status_code
        answer = f"the receiver answered {code} {httpx.codes.get_reason_phrase(code)}"
        if code >= 500 or code == 429:
            self._complain("outage", f"{answer}; samples will wait")
            return http.retry_after_seconds(reply)
        age = time.time() - samples.times_ms.min() / 1000
        dropped = (
            None if reply.is_success else "too_old" if code == 400 and age > RECENT_SECONDS else "refused"
        )
        if dropped == "too_old":
            if self._backlog.max_age_seconds == math.inf:
                log.info("remote write: the receiver refuses old history, so only the recent part is sent")
            self._backlog.max_age_seconds = max(min(age, self._backlog.max_age_seconds) / 2, RECENT_SECONDS)
        elif dropped:
            why = (
                said[:MAX_QUOTED_BYTES].decode(errors="replace").strip()
                if code == 400
                else REMEDIES.get(code)
            )
            self._complain(code, f"{answer}, so samples are dropped: {why or 'check the URL'}")
        self._backlog.settle(samples.size, dropped)
        return None

    def _complain(self, kind: object, text: str) -> None:
        if time.monotonic() - self._complained.get(kind, -math.inf) > COMPLAINT_SECONDS:
            self._complained[kind] = time.monotonic()
            log.warning("remote write: %s", text)
