"""Parquet files to points."""

from collections.abc import Iterator
from typing import IO

import polars as pl

from streamer.errors import StreamerError
from streamer.formats import frames
from streamer.formats.points import Parsed
from streamer.settings.input import Input

MAGIC = b"PAR1"
CELLS_PER_READ = 2**20


class ParquetParser:
    def __init__(self, file: IO[bytes], settings: Input) -> None:
        self.progress = 0.0
        self._file = file
        self._max_fields = settings.max_fields

    def __iter__(self) -> Iterator[Parsed]:
        try:
            scan = pl.scan_parquet(self._file)
            total, done = scan.select(pl.len()).collect().item(), 0
            rows = min(max(CELLS_PER_READ // max(len(scan.collect_schema()), 1), 1), 2**14)
            for frame in scan.collect_batches(chunk_size=rows):
                done += len(frame)
                self.progress = done / max(total, 1)
                if len(frame):
                    yield frames.points_of(frame, "Parquet", self._max_fields)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise StreamerError(f"the input is not a sound Parquet file: {error}".splitlines()[0]) from None
