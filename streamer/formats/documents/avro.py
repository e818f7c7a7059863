"""Confluent's framing of Avro: a zero and a schema's id, or a one and its GUID, then the body."""

import io
import json
import time
import uuid
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec

from streamer.errors import StreamerError
from streamer.formats import keys
from streamer.formats.points import Fault, as_text

if TYPE_CHECKING:  # It and fastavro are slow to load, and only Avro needs them.
    import httpx

RETRY_SECONDS = (0.2, 1.0, 3.0, 5.0)
MAX_SCHEMAS = 4096


class AvroDecoder:
    """A schema that the registry lacks costs its record. A registry that does not answer stops
    the run instead, since the record may be sound and would be lost."""

    def __init__(self, registry: str | None) -> None:
        self._client = _client(registry) if registry else None
        self._schemas: dict[bytes, Any] = {}

    def decode(self, raw: bytes) -> Any:
        """The message as JSON would give it: times and decimals become text."""
        import fastavro

        size = 17 if raw[0] else 5
        if len(raw) < size:
            raise Fault("malformed", "the message is too short to be Avro")
        schema, body = self._schema(raw[:size]), io.BytesIO(raw[size:])
        try:
            document = msgspec.to_builtins(fastavro.schemaless_reader(body, schema, None))
        except Exception as error:  # fastavro passes on whatever damaged bytes cause.
            raise Fault("malformed", f"the message does not fit its Avro schema: {error!r}") from None
        if body.read(1):
            raise Fault("malformed", "the message is longer than its Avro schema allows")
        return document["body"]

    def key_text(self, key: bytes) -> str:
        """A Kafka key as a series' name. One in Avro goes by its values, whichever schema wrote them."""
        if self._client and key[0] < 2:
            with suppress(Fault):
                value = self.decode(key)
                return keys.joined(list(map(keys.text, value.values() if type(value) is dict else [value])))
        return as_text(key).strip()

    def _schema(self, frame: bytes) -> Any:
        if self._client is None:
            raise Fault("no_schema", "the message looks like Avro; set input.schema_registry")
        if frame not in self._schemas:
            if len(self._schemas) >= MAX_SCHEMAS:
                self._schemas.clear()
            kind, name = ("guids", uuid.UUID(bytes=frame[1:])) if frame[0] else ("ids", int.from_bytes(frame))
            try:
                self._schemas[frame] = self._parsed(f"schemas/{kind}/{name}")
            except Fault as fault:
                self._schemas[frame] = Fault(fault.reason, f"schema {name} {fault.detail}")
        if isinstance(schema := self._schemas[frame], Fault):
            raise Fault(schema.reason, schema.detail)
        return schema

    def _parsed(self, path: str) -> Any:
        """The schema as a record's one field, which is written alike and lets a union keep its references."""
        import fastavro

        *referred, own = self._texts(path, set())
        named: dict[str, Any] = {}
        try:
            for text in referred:
                fastavro.parse_schema(json.loads(text), named)
            field = {"name": "body", "type": json.loads(own)}
            return fastavro.parse_schema({"type": "record", "name": "_Framed", "fields": [field]}, named)
        except Exception as error:
            raise Fault("no_schema", f"is not valid Avro: {error!r}") from None

    def _texts(self, path: str, seen: set[str]) -> list[str]:
        """The schema at `path`, after those that it refers to. They still hold once they are deleted."""
        entry, texts = self._fetch(path), []
        if (kind := entry.get("schemaType", "AVRO")) != "AVRO":
            raise Fault("no_schema", f"is {kind}, and only Avro is read")
        for reference in entry.get("references") or ():
            if reference["name"] not in seen:
                seen.add(reference["name"])
                subject = quote(reference["subject"], safe="")
                texts += self._texts(f"subjects/{subject}/versions/{reference['version']}?deleted=true", seen)
        return [*texts, entry["schema"]]

    def _fetch(self, path: str) -> dict[str, Any]:
        import httpx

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


def _client(registry: str) -> "httpx.Client":
    """The password moves out of the URL, which httpx logs."""
    import httpx

    try:
        url = httpx.URL(registry)
    except httpx.InvalidURL:
        raise StreamerError(
            "input.schema_registry is not a URL; use https://USER:PASSWORD@HOST:PORT"
        ) from None
    auth = (url.username, url.password) if url.userinfo else None
    return httpx.Client(base_url=url.copy_with(userinfo=b""), auth=auth, timeout=5.0)
