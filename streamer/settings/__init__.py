"""Typed settings: one class per table of the TOML file."""

import msgspec

from streamer.settings.detection import Alerts, FeatureSettings, ModelSettings
from streamer.settings.input import Input
from streamer.settings.kafka import Kafka
from streamer.settings.keys import KeyRule
from streamer.settings.operations import Monitoring, Notify
from streamer.settings.output import Output
from streamer.settings.patterns import KeyPattern
from streamer.settings.prometheus import Prometheus, RemoteWrite
from streamer.settings.section import Section
from streamer.settings.state import State


class Settings(Section):
    input: Input = Input()
    model: ModelSettings = ModelSettings()
    alerts: Alerts = Alerts()
    features: dict[str, FeatureSettings] = msgspec.field(default_factory=dict)  # By name or pattern.
    keys: dict[str, KeyRule] = msgspec.field(default_factory=dict)  # By key, or by a `KeyPattern`.
    output: tuple[Output, ...] = (Output(),)
    state: State = State()
    kafka: Kafka = Kafka()
    prometheus: Prometheus = Prometheus()
    remote_write: RemoteWrite = RemoteWrite()
    notify: Notify = Notify()
    monitoring: Monitoring = Monitoring()

    @property
    def needs_bands(self) -> bool:
        return bool(self.remote_write.url) or any(output.bands for output in self.output)

    def __post_init__(self) -> None:
        for pattern in self.keys:
            try:
                KeyPattern(pattern)
            except ValueError as error:
                raise ValueError(f"keys: {error}") from None
