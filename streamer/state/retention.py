"""When a model that no longer changes leaves its store.

Time counts only while streamer runs, so that keys can report after an outage or an upgrade of any length.
"""

import itertools

Position = tuple[int, int]  # In a store's order of writing.
Timeline = list[tuple[float, Position]]  # The time, and how far the store had got then. Oldest first.

STEPS = 10  # In the retention. A model leaves up to one of them late, and any outage counts as one.


def advance(timeline: Timeline, now: float, position: Position, seconds: float) -> Position | None:
    """Note the present in `timeline`. Returns the position up to which models have expired, if any have."""
    if not seconds:
        return None
    step = seconds / STEPS
    if not timeline or abs(now - timeline[-1][0]) >= step:
        timeline.append((now, position))
    steps = 0.0
    for count, (later, earlier) in enumerate(itertools.pairwise(reversed(timeline)), 2):
        steps += min(max(later[0] - earlier[0], 0) / step, 1)
        if steps >= STEPS:
            del timeline[:-count]
            return earlier[1]
    return None
