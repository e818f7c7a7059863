from streamer.batch import Reject
from streamer.pipeline.dispatch import describe


def test_a_report_gives_the_position_and_is_safe_for_a_terminal():
    reject = Reject(7, "malformed", "\x1b[2J\x9b\n" + "x" * 10_000, b"")
    report = describe(reject, partition=2)
    assert report.startswith(r"partition 2, offset 7 (malformed): \x1b[2J\x9b\nxx")
    assert len(report) < 500
