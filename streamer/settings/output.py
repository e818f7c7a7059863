"""Where results go."""

from typing import Annotated, Literal

from msgspec import Meta

from streamer.settings.section import Section

Emit = Literal["scores", "anomalies", "alerts"]


class Output(Section):
    to: Annotated[str, Meta(min_length=1)] = "-"
    emit: Emit = "scores"
    clusters: bool = False  # Add each point's cluster and map cell.
    bands: bool = False  # Add each feature's value, expected value and normal range.
