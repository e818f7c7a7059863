"""Whether a burst is one of a run: like the last in size, soon after it, or just when it was due.

Gauges take many blocks to make a size a habit. This shows one that is forming, from its third burst.
"""

from streamer.model.compile import kernel
from streamer.model.lanes import exp2, first, lanes
from streamer.model.layout import Feature, Records, Run
from streamer.model.work import Reading

LEAST = 6.0  # Scales.
ALIKE = 2.5  # Bursts within this factor of each other belong to one run.
LULL = 4  # Calm points that end a burst.
HALF_LIFE = 256.0  # Points, of the count of bursts.
PUNCTUAL = 2  # Bursts in a row that come on time, to make a schedule.
LONGEST_GAP = 500  # Points. What is rarer, and keeps no clock, is a fault each time.
SLACK = 0.06  # Of the gap between bursts: how far off its time a punctual one may be.


@kernel
def describe(run: Run, now: int, size: float) -> tuple[float, float, float]:
    """For a residual on the run's side: its size over theirs, their count, and how many were punctual."""
    ratio = size / max(run.size, 1e-3 * size, 1e-30)
    if now - run.last <= LULL:
        return ratio, run.count, run.punctual
    return ratio, (run.count + 1) * _fading(run, now), (run.punctual + 1) * _is_due(run, now)


@kernel
def scheduled(run: Run) -> float:
    """The size of bursts that keep their own schedule; else 0."""
    return run.size * (run.punctual >= PUNCTUAL)


@kernel
def foreseen(run: Run, now: int) -> float:
    """The same, if one is due or going on."""
    if now - run.last <= LULL:
        return scheduled(run) * (now - run.began < 0.25 * run.gap)
    return min(run.size, run.peak) * (run.punctual >= PUNCTUAL - 1 and _is_due(run, now))


@kernel
def follow(runs: Records[Run], feature: Feature, reading: Reading, scale: float, learning: bool) -> None:
    """Note the point if it is part of a burst. A frozen model only keeps up with the schedule that it has."""
    local = reading.value - reading.base - feature.slow_level
    run, now, size = runs[int(local < 0)], feature.points, abs(local)
    if size < LEAST * scale or not (learning or foreseen(run, now)):
        return
    if size * ALIKE < max(run.size, run.peak) * _fading(run, now) ** 0.5:
        return
    if now - run.last > LULL:
        if run.punctual >= PUNCTUAL and now - run.began < run.gap and not _is_due(run, now):
            return  # A stray burst does not upset a schedule.
        _, run.count, run.punctual = describe(run, now, size)
        run.gap, run.began, run.size, run.peak = now - run.began, now, run.peak, 0
    run.last, run.peak = now, max(run.peak, size)
    if size > ALIKE * run.size:
        run.count = run.punctual = 0


@kernel
def _fading(run: Run, now: int) -> float:
    return first(exp2(lanes(max((run.began - now) * (1 / HALF_LIFE), -30.0))))


@kernel
def _is_due(run: Run, now: int) -> bool:
    return run.gap <= LONGEST_GAP and abs(now - run.began - run.gap) <= 1 + SLACK * run.gap
