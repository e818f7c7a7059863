"""A new source is one class: the loop and the offline commands need nothing else."""

import pytest

from streamer import formats, sources
from streamer.formats import sample
from streamer.transport.kafka.client import messages
from tests.pipeline.conftest import run  # noqa: F401
from tests.report.pages import streamer
from tests.streams import lines

LINES = [line.encode() for line in lines(900, keys=1)]


class Archive(sources.Source):
    """`archive://N` has N records so far."""

    position_name = "archive"

    def read(self, stop, *, follow):
        decoder, end = formats.MessageDecoder(self.settings.input), int(self.name.removeprefix("archive://"))
        for start in range(int(self.position or 0), end, 100):
            (batch,) = decoder.decode(self._page(start))
            batch.partition, self.position = None, b"%d" % (start + 100)
            yield batch

    def sample(self):
        return sample.of_messages(self.settings.input, [self._page(0)])

    def _page(self, start):
        return messages(0, range(start, start + 100), LINES[start : start + 100], [None] * 100, [0] * 100)


@pytest.fixture(autouse=True)
def _archive(monkeypatch):
    monkeypatch.setitem(sources.SCHEMES, "archive", f"{__name__}:Archive")


def test_its_position_is_saved_with_the_models(run):  # noqa: F811
    whole = run(source="archive://900", state="")
    assert run(source="archive://400") + run(source="archive://900") == whole
    assert run(source="archive://900") == []  # Nothing new is no error.


def test_the_other_commands_read_it(tmp_path):
    assert "100 points" in streamer("check", "archive://900").stdout
    assert "in 900 points" in streamer("report", "archive://900", "-o", tmp_path / "page.html").stdout
    assert "900" in streamer("fit", "archive://900", "--state", tmp_path / "state").stdout
