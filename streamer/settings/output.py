"""Where results go."""

from typing import Literal

from streamer.settings.section import Section

Emit = Literal["scores", "anomalies", "alerts"]


class Output(Section):
    to: str = "-"
    emit: Emit = "scores"
    clusters: bool = False  # Add each point's cluster and map cell.
