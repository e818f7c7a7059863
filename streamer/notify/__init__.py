"""Pages people. An alert passes three steps, which `Notifier` joins:

decide/   which incidents and silences page, partition by partition
queue     the notices that wait for one receiver
send      posts them, and retries
"""

from streamer.notify.notifier import Notifier

__all__ = ["Notifier"]
