"""Client properties under kafka-python's names."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from streamer.errors import StreamerError
from streamer.transport.kafka.kafka_python import logins

# Its names for the properties that differ from librdkafka's by more than underscores for dots.
NAMES = {
    "message.max.bytes": "max_request_size",
    "sasl.mechanisms": "sasl_mechanism",
    "sasl.username": "sasl_plain_username",
    "sasl.password": "sasl_plain_password",
    "ssl.ca.location": "ssl_cafile",
    "ssl.certificate.location": "ssl_certfile",
    "ssl.key.location": "ssl_keyfile",
    "ssl.key.password": "ssl_password",
    "ssl.crl.location": "ssl_crlfile",
}
PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
KNOWN = KafkaAdminClient.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG


def translate(properties: Mapping[str, Any], timeout: float) -> dict[str, Any]:
    translated = {}
    for dotted, value in properties.items():
        if dotted in logins.OIDC_PROPERTIES:
            continue
        name = NAMES.get(dotted, dotted.replace(".", "_"))
        if name not in KNOWN:
            raise StreamerError(
                f"kafka.properties has {dotted}, which kafka-python lacks; check its spelling"
            )
        if isinstance(value, str) and isinstance(KNOWN[name], int | float):
            with suppress(ValueError):
                value = value.lower() == "true" if isinstance(KNOWN[name], bool) else int(value)
        translated[name] = value.upper() if name in ("security_protocol", "sasl_mechanism") else value
        if dotted.endswith(".location") and not os.access(value, os.R_OK):
            raise StreamerError(
                f"kafka.properties: {dotted} is {value!r}, which cannot be read; check the path"
            )
    if (protocol := translated.get("security_protocol", "PLAINTEXT")) not in PROTOCOLS:  # It would use none.
        raise StreamerError(
            f"kafka.properties: security.protocol is {protocol!r}; use {', '.join(PROTOCOLS)}"
        )
    if translated.get("sasl_mechanism") == "OAUTHBEARER":
        translated["sasl_oauth_token_provider"] = logins.OidcTokens(properties, timeout)
    elif translated.get("sasl_mechanism") == "AWS_MSK_IAM":
        logins.require_aws()
    return translated
