"""Pages people: turns results into alerts, and delivers them over HTTP."""

from streamer.notify.notifier import Notifier

__all__ = ["Notifier"]
