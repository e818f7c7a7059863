"""What people see on a terminal: the live view and the progress bar."""

from streamer.terminal.live import LiveView
from streamer.terminal.progress import ProgressBar

__all__ = ["LiveView", "ProgressBar"]
