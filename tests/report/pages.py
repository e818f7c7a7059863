"""Making report pages in this process, and reading their data back."""

import base64
import json
import re
from unittest import mock

import numpy as np
import polars as pl
from click.testing import CliRunner

from streamer.cli import main

START = np.datetime64("2026-03-01T00:00", "us")


def streamer(*args, fails=False):
    with mock.patch("streamer.logs.configure"):  # It would replace the log handlers of pytest.
        result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result


def noise(rows=600, features=("cpu", "memory"), spikes=(), seed=0, **constants):
    """A point a minute. `spikes` are (row, feature, height)."""
    values = np.random.default_rng(seed).uniform(40, 60, (len(features), rows)).round(2)
    for row, feature, height in spikes:
        values[features.index(feature), row] = height
    times = START + np.arange(rows) * np.timedelta64(1, "m")
    columns = {"time": times} | dict(zip(features, values, strict=True))
    return pl.DataFrame(columns | {name: [value] * rows for name, value in constants.items()})


def report(folder, points, *args):
    """`points` are a frame, or a file's text."""
    source, page = folder / "points.csv", folder / "report.html"
    source.write_text(points if isinstance(points, str) else points.write_csv(), "utf-8")
    streamer("report", source, "-o", page, *args)
    return page


def embedded(page, name="key-0"):
    def unpack(value):
        dtype = next(iter(value), None)
        return np.frombuffer(base64.b64decode(value[dtype]), dtype) if dtype in ("f8", "u1") else value

    text = re.search(f'<script type="application/json" id="{name}">(.*?)</script>', page.read_text("utf-8"))[
        1
    ]
    return json.loads(text, object_hook=unpack)
