"""Seconds for each job at a usual size and at ten times that. Start-up is included."""

import tempfile
from pathlib import Path

from benchmarks.timing import STREAMER, generate, seconds


def jobs(folder: Path, scale: int):
    """(title, points, seconds)"""

    def timed(command: str, path: Path, *options: object) -> float:
        return seconds([*STREAMER, command, path, "--key", "key", *options])

    for width, points in ((1, 300_000), (100, 20_000), (1000, 4_000)):
        path = generate(folder / f"{width}.jsonl", points * scale, width, 2)
        yield f"`run`, width {width:,}", points, timed("run", path)
    path = generate(folder / "usual.csv", 100_000 * scale)
    yield "`fit`", 100_000, timed("fit", path, "--state", folder / "fitted")
    yield "`report`", 100_000, timed("report", path, "-o", folder / "report.html")
    yield "`evaluate`", 100_000, timed("evaluate", path, "--label", "label")
    path = generate(folder / "keys.csv", 5_000 * scale, 8, 5_000 * scale)
    yield "Snapshot, a key for each point", 5_000, timed("run", path, "--state", folder / "state")
    yield (
        "Restore of those keys",
        5_000,
        timed("run", generate(folder / "one.csv", 1), "--state", folder / "state"),
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        seconds(
            [
                *STREAMER,
                "fit",
                generate(Path(first, "compile.csv"), 500, 1, 1),
                "--state",
                Path(first, "compile"),
            ]
        )
        print("| Job | Points | Seconds | Seconds at ten times |\n" + "|---" * 4 + "|")
        for (title, points, small), (*_, large) in zip(
            jobs(Path(first), 1), jobs(Path(second), 10), strict=True
        ):
            print(f"| {title} | {points:,} | {small:.1f} | {large:.1f} |", flush=True)


if __name__ == "__main__":
    main()
