"""Confluent's framing of Avro: a zero byte, a schema's id in four more, then the body."""

import io
import json
import time
from typing import Any
from urllib.parse import quote

import fastavro
import httpx
import msgspec

from streamer.errors import StreamerError
from streamer.formats.points import Fault

RETRY_SECONDS = (0.2, 1.0, 3.0, 5.0)
MAX_SCHEMAS = 4096


class AvroDecoder:
    """A schema that the registry lacks costs its record. A registry that does not answer stops
    the run instead, since the record may be sound and would be lost."""

    def __init__(self, registry: str | None) -> None:
        self._client = _client(registry) if registry else None
        self._schemas: dict[int, Any] = {}

    def decode(self, raw: bytes) -> Any:
        """The message as JSON would give it: times and decimals become text."""
        if len(raw) < 5:
            raise Fault("malformed", "the message is too short to be Avro")
        schema = self._schema(int.from_bytes(raw[1:5]))
        body = io.BytesIO(raw[5:])
        try:
            document = msgspec.to_builtins(fastavro.schemaless_reader(body, schema, None))
        except Exception as error:  # fastavro passes on whatever damaged bytes cause.
            raise Fault("malformed", f"the message does not fit its Avro schema: {error!r}") from None
        if body.read(1):
            raise Fault("malformed", "the message is longer than its Avro schema allows")
        return document

    def _schema(self, number: int) -> Any:
        if self._client is None:
            raise Fault("no_schema", "the message looks like Avro; set input.schema_registry")
        if number not in self._schemas:
            if len(self._schemas) >= MAX_SCHEMAS:
                self._schemas.clear()
            try:
                self._schemas[number] = self._parsed(f"schemas/ids/{number}", {})
            except Fault as fault:
                self._schemas[number] = Fault(fault.reason, f"schema {number} {fault.detail}")
        if isinstance(schema := self._schemas[number], Fault):
            raise Fault(schema.reason, schema.detail)
        return schema

    def _parsed(self, path: str, named: dict[str, Any]) -> Any:
        """The schema at `path`. It and those that it refers to add their types to `named`."""
        entry = self._fetch(path)
        if (kind := entry.get("schemaType", "AVRO")) != "AVRO":
            raise Fault("no_schema", f"is {kind}, and only Avro is read")
        for reference in entry.get("references") or ():
            if reference["name"] not in named:
                subject = quote(reference["subject"], safe="")
                self._parsed(f"subjects/{subject}/versions/{reference['version']}", named)
        try:
            return fastavro.parse_schema(json.loads(entry["schema"]), named)
        except Exception as error:
            raise Fault("no_schema", f"is not valid Avro: {error!r}") from None

    def _fetch(self, path: str) -> dict[str, Any]:
        assert self._client is not None
        for pause in (*RETRY_SECONDS, None):
            try:
                response = self._client.get(path)
                # A bare 404 comes from a wrong URL; the registry's own carries an error code.
                if response.status_code == 404 and response.json().get("error_code", 0) > 40400:
                    raise Fault("no_schema", "is not in the registry")
                if response.is_success and "schema" in (entry := response.json()):
                    return dict(entry)
                cause = f"HTTP {response.status_code}"
                if response.status_code < 500 and response.status_code != 429:
                    break
            except httpx.HTTPError as error:
                cause = str(error) or type(error).__name__
            except (ValueError, AttributeError, TypeError):
                cause = f"HTTP {response.status_code}, not from a registry"
                break
            time.sleep(pause or 0)
        place = self._client.base_url.netloc.decode()
        raise StreamerError(
            f"the schema registry at {place} gave no schema ({cause}); check input.schema_registry"
        )


def _client(registry: str) -> httpx.Client:
    """The password moves out of the URL, which httpx logs."""
    try:
        url = httpx.URL(registry)
    except httpx.InvalidURL:
        raise StreamerError(
            "input.schema_registry is not a URL; use https://USER:PASSWORD@HOST:PORT"
        ) from None
    auth = (url.username, url.password) if url.userinfo else None
    return httpx.Client(base_url=url.copy_with(userinfo=b""), auth=auth, timeout=5.0)
