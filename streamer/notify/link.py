"""From an alert to its chart."""

from urllib.parse import quote, urlencode, urlsplit

from streamer.notify.alert import Alert

BEFORE_SECONDS, AFTER_SECONDS = 3600, 1800
MAX_NAME_CHARS = 500  # Servers and chats cut long addresses short.
SHIPPED_DASHBOARD = "/d/streamer"


def link(dashboard: str, alert: Alert) -> str:
    """The dashboard at the alert's key, feature and time, as Grafana reads them from an address."""
    view = {
        "var-key": alert.key[:MAX_NAME_CHARS],
        "var-feature": alert.why[0].feature[:MAX_NAME_CHARS] if alert.why else "",
        "from": str(round((alert.started - BEFORE_SECONDS) * 1000)),
        "to": str(round((alert.started + AFTER_SECONDS) * 1000)),
    }
    url = urlsplit(dashboard)
    own = [pair for pair in url.query.split("&") if pair and pair.partition("=")[0] not in view]
    added = urlencode({name: text for name, text in view.items() if text}, quote_via=quote, errors="replace")
    path = url.path if url.path.strip("/") else SHIPPED_DASHBOARD
    return url._replace(path=path, query="&".join([*own, added])).geturl()
