"""One request at a time to the query API, and what its failure means."""

import logging
import re
import threading
import time
from collections.abc import Collection
from concurrent.futures import Future, wait
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import msgspec

from streamer.errors import StreamerError
from streamer.formats import query_results
from streamer.formats.query_results import Answer
from streamer.settings.prometheus import Prometheus
from streamer.transport import http

log = logging.getLogger(__name__)

MAX_ANSWER_BYTES = 128 << 20
MAX_GET_CHARS = 2_000  # A longer query is posted. Some proxies let only GET through.
MAX_QUOTED_CHARS = 400
MAX_REMARKS = 100
CLOCK_SLACK_SECONDS = 3.0  # A Date header is whole seconds, and takes time to arrive.
# Thanos and VictoriaMetrics would rather answer without a store that is down. Others ignore these.
WHOLE_ANSWERS = {"partial_response": "false", "deny_partial_response": "1"}
FEW_METRICS = 20  # With more, the types of all that the server has are asked for at once.
_PASTED_PAGE = re.compile(r"(/api/v1(/query(_range)?)?|/graph|/query|/vmui)?/*$")


class Stopped(Exception):
    pass


class Unavailable(StreamerError):
    """No answer, for now."""

    retry_after_seconds = 0.0


class Overloaded(Unavailable):
    """It ran out of time or room, so a shorter range may do."""


class Refused(StreamerError):
    """It will not run this query over this range."""


class Misdirected(StreamerError):
    """The address or the login is wrong."""


class Api:
    def __init__(self, url: str, name: str, settings: Prometheus, stop: threading.Event) -> None:
        self._url, self.name, self._stop = httpx.URL(url), f"Prometheus at {name}", stop
        self._client = http.client(settings, "prometheus", settings.timeout_seconds, {})
        self._ahead_seconds = 0.0  # Of this machine's clock, over the server's.
        self._remarks: set[str] = set()

    def now(self) -> float:
        """By the server's clock if that is behind: for its future, it would repeat the last sample."""
        return time.time() - self._ahead_seconds

    def query_range(self, query: str, start: int, end: int, step: int) -> Answer:
        fields = {"query": query, "start": start, "end": end, "step": step, **WHOLE_ANSWERS}
        try:
            answer = query_results.decode(self._ask("query_range", fields))
        except ValueError:
            remedy = "check the address, which on Mimir ends in /prometheus"
            raise Misdirected(f"{self.name} answered, but not with a query's result; {remedy}") from None
        if answer.partial:
            raise Unavailable(f"{self.name} could give only part of the answer")
        for remark in answer.remarks:
            if remark not in self._remarks and len(self._remarks) < MAX_REMARKS:
                self._remarks.add(remark)
                log.warning("%s remarks: %s", self.name, remark[:MAX_QUOTED_CHARS])
        return answer

    def types_of(self, metrics: Collection[str]) -> dict[str, str]:
        """As their exporters declared them. Servers know this only of what they scrape, if at all."""
        types: dict[str, str] = {}
        for fields in [{}] if len(metrics) > FEW_METRICS else [{"metric": metric} for metric in metrics]:
            with suppress(Refused, Misdirected, Unavailable, ValueError, LookupError, TypeError):
                found = msgspec.json.decode(self._ask("metadata", fields))["data"]
                types |= {metric: found[metric][0]["type"] for metric in metrics if metric in found}
        return types

    def close(self) -> None:
        self._client.close()

    def _ask(self, path: str, fields: dict[str, Any]) -> bytes:
        """On a thread of its own, so that a server that hangs cannot hold up a stop."""
        outcome: Future[bytes] = Future()

        def work() -> None:
            try:
                outcome.set_result(self._request(path, fields))
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=work, name="query", daemon=True).start()
        while not wait([outcome], 0.1).done:
            if self._stop.is_set():
                raise Stopped
        return outcome.result()

    def _request(self, path: str, fields: dict[str, Any]) -> bytes:
        url = self._url.copy_with(path=f"{_PASTED_PAGE.sub('', self._url.path)}/api/v1/{path}")
        if len(fields.get("query", "")) > MAX_GET_CHARS:
            exchange = self._client.stream("POST", url, data=fields)
        else:
            exchange = self._client.stream("GET", url.copy_merge_params(fields))
        body = bytearray()
        try:
            with exchange as reply:
                self._note_clock(reply)
                for chunk in reply.iter_bytes():
                    body += chunk
                    if len(body) > MAX_ANSWER_BYTES:
                        raise Refused(f"{self.name} answered with over {MAX_ANSWER_BYTES >> 20} MiB")
        except httpx.ReadTimeout:
            raise Overloaded(f"{self.name} gave no answer within prometheus.timeout_seconds") from None
        except (httpx.HTTPError, UnicodeError) as error:
            raise Unavailable(f"cannot reach {self.name}: {http.describe(error)}") from None
        if not reply.is_success:
            raise self._failure(reply, bytes(body))
        return bytes(body)

    def _note_clock(self, reply: httpx.Response) -> None:
        with suppress(ValueError):
            ahead = time.time() - parsedate_to_datetime(reply.headers.get("Date", "")).timestamp()
            self._ahead_seconds = ahead if ahead > CLOCK_SLACK_SECONDS else 0.0

    def _failure(self, reply: httpx.Response, body: bytes) -> StreamerError:
        code, kind, said = reply.status_code, "", ""
        with suppress(
            ValueError, LookupError, TypeError
        ):  # A proxy's page is not shown: it may echo a login.
            error = msgspec.json.decode(body)
            kind, said = error["errorType"], f": {error['error']}"[:MAX_QUOTED_CHARS]
        text = f"{self.name} answered {code} {httpx.codes.get_reason_phrase(code)}{said}"
        if code in (400, 413, 422):
            return Refused(text)
        if code in (401, 403):
            return Misdirected(f"{text}; check the login and the tenant under [prometheus]")
        if code < 500 and code not in (408, 429):
            return Misdirected(f"{text}; check the address, which on Mimir ends in /prometheus")
        failure = (
            Overloaded(text) if code in (408, 504) or kind in ("timeout", "canceled") else Unavailable(text)
        )
        failure.retry_after_seconds = http.retry_after_seconds(reply)
        return failure
