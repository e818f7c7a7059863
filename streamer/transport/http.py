"""An HTTP client that logs in as an `Endpoint` says."""

import ssl
from collections.abc import Generator, Mapping
from importlib.metadata import version
from pathlib import Path

import httpx

from streamer.errors import StreamerError
from streamer.settings.prometheus import Endpoint

CONNECT_SECONDS = 10.0
LONGEST_RETRY_AFTER_SECONDS = 600.0
TENANT_HEADERS = ("X-Scope-OrgID", "THANOS-TENANT")  # Mimir's and Cortex's; Thanos's.


def client(endpoint: Endpoint, table: str, seconds: float, reserved: Mapping[str, str]) -> httpx.Client:
    """`table` names the settings in errors. The user's headers cannot replace the `reserved` ones."""
    headers = httpx.Headers(dict.fromkeys(TENANT_HEADERS, endpoint.tenant) if endpoint.tenant else {})
    headers.update({name: value.strip() for name, value in endpoint.headers.items()})
    headers.update({"User-Agent": f"streamer/{version('streamer-anomaly')}", **reserved})
    login = _Login(endpoint, table) if endpoint.username or endpoint.token or endpoint.token_file else None
    timeout = httpx.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
    try:
        return httpx.Client(auth=login, headers=headers, timeout=timeout, verify=_tls(endpoint))
    except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:  # Its text may hold a password.
        remedy = "check its ca_file, cert_file and key_file, and the *_PROXY variables"
        raise StreamerError(f"cannot set up [{table}] ({type(error).__name__}); {remedy}") from None


def retry_after_seconds(reply: httpx.Response) -> float:
    wait = reply.headers.get("Retry-After", "")
    return min(float(wait), LONGEST_RETRY_AFTER_SECONDS) if wait.isdecimal() else 0.0


def describe(error: Exception) -> str:
    """Safe to log: only the text of a network's error is sure to quote no header."""
    told = isinstance(error, httpx.NetworkError | StreamerError) and str(error)
    return told or type(error).__name__


def _tls(endpoint: Endpoint) -> ssl.SSLContext:
    if endpoint.ca_file:
        context = ssl.create_default_context(cafile=Path(endpoint.ca_file).expanduser())
    else:
        context = httpx.create_ssl_context()
    if endpoint.cert_file:
        key = endpoint.key_file and Path(endpoint.key_file).expanduser()
        context.load_cert_chain(Path(endpoint.cert_file).expanduser(), key, password="")  # Never prompt.
    return context


class _Login(httpx.Auth):
    def __init__(self, endpoint: Endpoint, table: str) -> None:
        self._endpoint, self._table = endpoint, table
        self._secret()

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        if self._endpoint.username:
            yield from httpx.BasicAuth(self._endpoint.username, self._secret()).auth_flow(request)
        else:
            request.headers["Authorization"] = f"Bearer {self._secret()}"
            yield request

    def _secret(self) -> str:
        name = "password" if self._endpoint.username else "token"
        if not (file := getattr(self._endpoint, f"{name}_file")):
            return getattr(self._endpoint, name).strip()
        try:
            return Path(file).expanduser().read_text("utf-8-sig").strip()
        except (OSError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise StreamerError(f"cannot read {self._table}.{name}_file: {cause}") from None
