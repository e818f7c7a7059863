"""A plain keyed stream for the tests of the local loop."""

import json
import random


def lines(points=600, keys=3, spikes=(450,)):
    """JSON lines whose keys take turns. Each offset in `spikes` is far out."""
    noise = random.Random(0).gauss
    return [
        json.dumps(
            {
                "time": 1_767_225_600 + 60 * (offset // keys),
                "host": f"web-{offset % keys}",
                "cpu": round(noise(50, 2) + 500 * (offset in spikes), 3),
                "load": round(noise(5, 1), 3),
            }
        )
        + "\n"
        for offset in range(points)
    ]
