"""Tells when a partition's keys have truly fallen silent, as opposed to being unread or out of reach."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from streamer.pipeline.kafka.assignment import Assignment
from streamer.pipeline.kafka.commit import Committer
from streamer.pipeline.kafka.deployment import Deployment
from streamer.pipeline.kafka.intake import Intake
from streamer.pipeline.kafka.partition import Partition
from streamer.transport.kafka.client import Log

LOOK_SECONDS = 0.5
LONGEST_GAP_SECONDS = 4.0  # Between the broker's answers. After a longer one, producers may be catching up.


@dataclass(slots=True)
class _Quiet:
    heard: int  # The partition's count of points, which has not moved since `since`.
    since: float
    # Once it has lasted long enough: until when, and how far the logs that could break it then reached.
    until: float = 0.0
    inputs: dict[int, int] | None = None
    route: int | None = None


class SilenceWatch:
    """Any input partition may hold a home's events, so the whole group must have read past the silence."""

    def __init__(
        self, deployment: Deployment, assignment: Assignment, intake: Intake, committer: Committer
    ) -> None:
        self._deployment, self._assignment, self._intake = deployment, assignment, intake
        self._committer = committer
        self._quiet: dict[Partition, _Quiet] = {}
        self._looked = -math.inf

    def silent(self) -> Iterator[tuple[Partition, float]]:
        """Each partition whose stages' patience has run out, and for how many seconds it was silent."""
        if (now := time.monotonic()) - self._looked < LOOK_SECONDS:
            return
        before, self._quiet = self._quiet, {}
        for each in self._assignment.partitions.values():
            if not each.replaying and each.jump is None and each.stages.patience() < math.inf:
                same = each in before and before[each].heard == each.heard and not each.merge.held
                self._quiet[each] = before[each] if same else _Quiet(each.heard, now)
        lasting = {each: quiet for each, quiet in self._quiet.items() if quiet.since < now}
        ends = self._ends() if lasting else {}
        looked, self._looked = self._looked, time.monotonic()
        if self._looked - looked > LONGEST_GAP_SECONDS:
            self._quiet = {}
            return
        for partition, quiet in lasting.items():
            if quiet.inputs is None and now - quiet.since >= partition.stages.patience():
                quiet.until, quiet.inputs = now, ends
        self._follow(
            [each for each, quiet in lasting.items() if quiet.inputs is not None and quiet.route is None]
        )
        for partition, quiet in lasting.items():
            if (
                quiet.route is not None
                and partition.route
                and self._intake.position(partition.route) >= quiet.route
            ):
                self._quiet[partition] = _Quiet(quiet.heard, quiet.until)
                yield partition, quiet.until - quiet.since
                self._looked = time.monotonic()

    def _ends(self) -> dict[int, int]:
        """Of the input partitions that hold anything. Asking also shows that the broker is there."""
        source = self._deployment.input
        logs = [Log(source.name, number) for number in range(source.info.partitions)]
        found = self._deployment.cluster.bounds(logs)
        return {log.partition: bounds.end for log, bounds in found.items() if bounds.start < bounds.end}

    def _follow(self, partitions: Sequence[Partition]) -> None:
        """Once the input has been read and forwarded, note where each one's route ends."""
        if not partitions:
            return
        self._committer.wait()
        own, count = self._assignment.partitions, self._deployment.input.info.partitions
        reached = {number: each.point.input for number, each in own.items()}
        if others := [number for number in range(count) if number not in own]:
            reached |= {
                number: each.offset for number, each in self._assignment.member.committed(others).items()
            }
        for partition in partitions:
            quiet = self._quiet[partition]
            if partition.route and all(reached.get(n, -1) >= end for n, end in (quiet.inputs or {}).items()):
                quiet.route = self._deployment.cluster.bounds([partition.route])[partition.route].end
