"""With state, a file goes on where it stopped."""

import gzip

import numpy as np

from streamer.sources.bookmarks import Reach
from tests.pipeline.conftest import run  # noqa: F401
from tests.streams import lines

TEXT = lines(900, spikes=(450, 800))


def test_a_file_that_has_grown_gives_only_its_new_points(run):  # noqa: F811
    half_written = [*TEXT[:500], TEXT[500][:30]]
    assert run(TEXT[:460]) + run(half_written) + run(TEXT) + run(TEXT) == run(TEXT, state="")


def test_a_different_file_starts_from_its_beginning_and_each_is_remembered(run):  # noqa: F811
    first, second = TEXT[:300], TEXT[300:]
    assert run(first) + run(second) + run(first) + run(second) == run(TEXT, state="")


def test_a_file_is_known_under_another_name_and_compressed_parts_may_be_added(run, tmp_path):  # noqa: F811
    first, second = (gzip.compress("".join(part).encode()) for part in (TEXT[:300], TEXT[300:]))
    (tmp_path / "a.gz").write_bytes(first)
    (tmp_path / "b.gz").write_bytes(first + second)
    assert run(source=tmp_path / "a.gz") + run(source=tmp_path / "b.gz") == run(TEXT, state="")


def test_a_file_that_must_be_sorted_goes_on_with_its_new_rows(run):  # noqa: F811
    run(TEXT[:600][::-1])
    assert len(run(TEXT[:600][::-1] + TEXT[600:][::-1])) == 300


def test_a_frozen_run_reads_the_whole_file(run):  # noqa: F811
    run(TEXT)
    assert len(run(TEXT, frozen="true")) == len(TEXT)


def test_new_rows_may_sort_among_those_of_a_run_that_was_cut_short():
    reach = Reach()
    reach.add(np.array([3, 0]))  # Of 3, 0, 4, 1, 2.
    offsets = np.array([5, 3, 6, 0, 4, 1, 7, 2])
    new = np.concatenate([reach.spend(offsets[:3]), reach.spend(offsets[3:])])
    assert offsets[new].tolist() == [5, 6, 4, 1, 7, 2]
