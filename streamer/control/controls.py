"""Carries out commands on one scorer's models. Repeating one before any point changes nothing."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from streamer.control.command import Command, Journal, Receipt
from streamer.detector.scorer import Scorer
from streamer.logs import printable
from streamer.notify import Notifier
from streamer.rulebook import SECOND, Mute, Rulebook
from streamer.settings import Settings
from streamer.settings.patterns import KeyPattern
from streamer.wording import count

log = logging.getLogger(__name__)

LATE_SECONDS = 2 * 86_400  # How far a feed's clock may be off. A mute that has ended is kept this long.


class Running(NamedTuple):
    """What else knows of keys in a detector."""

    notifier: Notifier
    forget: Callable[[Callable[[str], bool]], None]  # Its stages'.
    partition: int | None = None


class Controls:
    """With no `running` detector, the journal keeps what the next one must be told."""

    def __init__(self, scorer: Scorer, journal: Journal, running: Running | None) -> None:
        self.journal, self.settings = journal, scorer.settings
        self._scorer, self._running = scorer, running
        self._publish()

    def reload(self, settings: Settings) -> None:
        self.settings = settings
        self._publish()

    def matching(self, command: Command) -> list[str]:
        return sorted(filter(self._matcher(command), self._scorer.known_keys()))

    def apply(self, command: Command, position: int | None = None) -> None:
        """The caller saves the models and the journal."""
        scorer, journal = self._scorer, self.journal
        journal.key_fields = self.settings.input.key
        if command.action == "save":
            journal.record(command, Receipt())
            return
        if self.settings.state.frozen and command.action != "mute":
            journal.record(command, Receipt(refusal="the detector is frozen, so its models cannot change"))
            return
        keys = self.matching(command)
        if command.action == "accept":
            for key in keys:
                scorer.accept(key)
        elif command.action == "mute":
            self._mute(command, keys)
        else:
            (scorer.reset if command.action == "reset" else scorer.forget)(keys)
            journal.unannounced += (command,)
        journal.record(command, Receipt(len(keys), position=position))
        self._publish()
        if keys and self._running:
            where = (
                ""
                if position is None
                else f" in partition {self._running.partition}, before offset {position}"
            )
            log.info(
                "%s %s: %s%s", command.action, printable(command.pattern), count(len(keys), "key"), where
            )

    def _mute(self, command: Command, keys: list[str]) -> None:
        """Records are muted by the keys' own clock, which may be late, or in the wrong time zone."""
        times = (self._last_time(key) for key in keys)
        sane = (each for each in times if 0 < each < (command.made + LATE_SECONDS) * SECOND)
        latest = max(sane, default=int(command.made * SECOND))
        mute = Mute(command.pattern, command.made + command.seconds, latest + int(command.seconds * SECOND))
        others = (m for m in self.journal.mutes if m.pattern != mute.pattern)
        self.journal.mutes = (*(m for m in others if m.until > command.made - LATE_SECONDS), mute)

    def _last_time(self, key: str) -> int:
        bank, slot = self._scorer.recall(key)
        return int(bank.rows[slot]["head"]["time"])

    def _publish(self) -> None:
        journal, rules = self.journal, self._scorer.runner.rules
        if (rules.settings, rules.mutes) != (self.settings, journal.mutes):
            self._scorer.runner.obey(Rulebook(self.settings, journal.mutes))
        if self._running:
            notifier, forget, partition = self._running
            notifier.mute(partition, journal.mutes)
            for command in journal.unannounced:
                chosen = self._matcher(command)
                notifier.end(partition, chosen, "reset" if command.action == "reset" else "forgotten")
                if command.action == "forget":
                    forget(chosen)
            journal.unannounced = ()

    def _matcher(self, command: Command) -> Callable[[str], bool]:
        pattern, labels = KeyPattern(command.pattern), self._scorer.runner.rules.labels
        return lambda key: pattern.matches(key, labels)
