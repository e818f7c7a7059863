"""What kafka-python leaves to its caller when logging in by OAuth or by AWS's IAM."""

import ssl
import threading
import time
from collections.abc import Mapping
from typing import Any

import httpx
import msgspec
from kafka.net.sasl.oauth import AbstractTokenProvider

from streamer.errors import StreamerError
from streamer.transport.kafka.client import Interrupted

OAUTH, CA = "sasl.oauthbearer.", "https.ca.location"
REQUIRED = ("token.endpoint.url", "client.id", "client.secret")
OIDC_PROPERTIES = {CA, *(OAUTH + name for name in (*REQUIRED, "method", "scope", "extensions"))}
RENEWAL_SHARE = 0.8  # Of a token's life.


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 60.0


class OidcTokens(AbstractTokenProvider):
    """The client credentials grant, under librdkafka's properties. No message shows the endpoint."""

    def __init__(self, properties: Mapping[str, Any], timeout: float) -> None:
        """Gets the first token now: on the library's thread, a failure would show as a lost connection."""
        self._given = {name.removeprefix(OAUTH): str(value) for name, value in properties.items()}
        if missing := [OAUTH + name for name in REQUIRED if name not in self._given]:
            raise StreamerError(f"kafka.properties: OAUTHBEARER needs {', '.join(missing)}")
        self._timeout, self._lock = timeout, threading.Lock()
        self._token, self._renewal = "", 0.0
        self.token()

    def token(self) -> str:
        with self._lock:
            if (now := time.monotonic()) >= self._renewal:
                grant = self._fetch()
                self._token, self._renewal = grant.access_token, now + RENEWAL_SHARE * grant.expires_in
            return self._token

    def extensions(self) -> dict[str, str]:
        pairs = (pair.partition("=") for pair in self._given.get("extensions", "").split(","))
        return {name.strip(): value.strip() for name, _, value in pairs if name}

    def _fetch(self) -> _Grant:
        given, remedy = self._given, f"check {OAUTH}* in [kafka.properties]"
        url, *login = (given[name] for name in REQUIRED)
        form = {"grant_type": "client_credentials"} | ({"scope": given["scope"]} if "scope" in given else {})
        try:
            trust = ssl.create_default_context(cafile=given.get(CA))
            answer = httpx.post(
                url, data=form, auth=httpx.BasicAuth(*login), timeout=self._timeout, verify=trust
            )
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            raise Interrupted(f"could not get an OAuth token: {error}") from None
        if not answer.is_success:
            passing = answer.is_server_error or answer.status_code == httpx.codes.TOO_MANY_REQUESTS
            problem = f"the OAuth token endpoint answered {answer.status_code}"
            raise Interrupted(problem) if passing else StreamerError(f"{problem}; {remedy}")
        try:
            return msgspec.json.decode(answer.content, type=_Grant, strict=False)
        except ValueError:
            raise StreamerError(f"the OAuth token endpoint gave no access_token; {remedy}") from None


def require_aws() -> None:
    """The library would report each of these as a lost connection."""
    try:
        from botocore.exceptions import BotoCoreError
        from botocore.session import Session
    except ImportError:
        raise StreamerError("AWS_MSK_IAM needs botocore; install streamer with its `msk` extra") from None
    try:
        session = Session()
        if not session.get_config_variable("region"):
            raise StreamerError("AWS_MSK_IAM needs the cluster's region; set AWS_DEFAULT_REGION")
        if not session.get_credentials():
            raise Interrupted("AWS_MSK_IAM found no AWS credentials in a role, a profile or the environment")
    except BotoCoreError as error:
        raise Interrupted(f"AWS_MSK_IAM: {error}") from None
