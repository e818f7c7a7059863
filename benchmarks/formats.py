"""How fast each input format is decoded, and results encoded, in CPU time.

With --whole, the points a second of the whole `streamer run` process on the agents' formats instead.

Usage: python -m benchmarks.formats [--records N] [--whole] [CASE ...]
"""

import argparse
import gzip
import io
import json
import os
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import fastavro
import msgspec
import numpy as np
import polars as pl

from benchmarks import agents
from benchmarks.timing import STREAMER, seconds
from streamer.batch import Messages, Results
from streamer.detector.scorer import Scorer
from streamer.formats import MessageDecoder, encode, read
from streamer.settings import Settings
from streamer.settings.input import Input
from streamer.settings.output import Output

START = 1_767_571_200


def table(records: int, features: int = 8, keys: int = 20) -> pl.DataFrame:
    random = np.random.default_rng(0)
    values = random.normal(50, 5, (records, features)).round(3)
    rows = pl.int_range(records)
    return pl.DataFrame(values, [f"f{place}" for place in range(features)], orient="row").select(
        pl.from_epoch(START + rows).dt.to_string("%Y-%m-%dT%H:%M:%SZ").alias("time"),
        pl.format("web-{}", rows % keys).alias("host"),
        pl.all(),
    )


def jsonl(frame: pl.DataFrame) -> bytes:
    return frame.write_ndjson().encode()


def csv(frame: pl.DataFrame, **options) -> bytes:
    return frame.write_csv(**options).encode()


def parquet(frame: pl.DataFrame) -> bytes:
    frame.with_columns(pl.col("time").str.to_datetime(time_zone="UTC")).write_parquet(file := io.BytesIO())
    return file.getvalue()


def spoiled(data: bytes) -> bytes:
    """Every hundredth line is cut in half."""
    lines = data.splitlines()
    lines[100::100] = [line[: len(line) // 2] for line in lines[100::100]]
    return b"\n".join(lines)


CASES: dict[str, Callable[[int], bytes]] = {
    "json": lambda n: jsonl(table(n)),
    "json-1%-bad": lambda n: spoiled(jsonl(table(n))),
    "json-100000-keys": lambda n: jsonl(table(n, keys=100_000)),
    "json-1-feature": lambda n: jsonl(table(n, 1)),
    "json-100-features": lambda n: jsonl(table(n // 10, 100)),
    "json-1000-features": lambda n: jsonl(table(n // 100, 1000)),
    "json-nested": lambda n: jsonl(table(n).select("time", "host", system=pl.struct(r"^f\d$"))),
    "json-new-field-in-each": lambda n: b"".join(b'{"host":"a","f0":1,"n%d":2}\n' % at for at in range(n)),
    "json-gzip": lambda n: gzip.compress(jsonl(table(n)), 1),
    "csv": lambda n: csv(table(n)),
    "csv-1%-bad": lambda n: spoiled(csv(table(n))),
    "csv-100-features": lambda n: csv(table(n // 10, 100)),
    "csv-1000-features": lambda n: csv(table(n // 100, 1000)),
    "csv-quoted": lambda n: csv(table(n), quote_style="non_numeric"),
    "csv-decimal-comma": lambda n: csv(table(n), separator=";", decimal_comma=True),
    "columns": lambda n: csv(table(n), separator=" "),
    "parquet": lambda n: parquet(table(n)),
    **{name: partial(agents.stream, name) for name in agents.FORMATS},
}


def cpu_seconds(work: Callable[[], object]) -> float:
    """The best of three, over all threads."""
    spent = []
    for _ in range(3):
        start = time.process_time()
        work()
        spent.append(time.process_time() - start)
    return min(spent)


def report(name: str, records: int, seconds: float) -> None:
    print(f"{name:24}{seconds / records * 1e6:10.2f} µs{records / seconds:14,.0f} a second", flush=True)


def time_decoding(name: str, data: bytes, folder: Path) -> None:
    (path := folder / "input").write_bytes(data)
    settings = Input(source=str(path), key=() if name in agents.FORMATS else ("host",))

    def decode() -> int:
        return sum(len(batch) + len(batch.rejects) for batch in read(settings))

    report(name, decode(), cpu_seconds(decode))


def time_avro(records: int) -> None:
    """Avro comes only as Kafka messages, with its schema from a registry: here, a stand-in on loopback."""
    rows = table(records).to_dicts()
    fields = [{"name": name, "type": "double" if name[0] == "f" else "string"} for name in rows[0]]
    schema = {"type": "record", "name": "Reading", "fields": fields}
    parsed, values = fastavro.parse_schema(schema), []
    for row in rows:
        fastavro.schemaless_writer(body := io.BytesIO(), parsed, row)
        values.append(b"\0\0\0\0\1" + body.getvalue())
    runs = [values[start : start + 5000] for start in range(0, records, 5000)]
    polls = [
        Messages(0, np.arange(len(run)), run, [None] * len(run), np.zeros(len(run), "M8[us]")) for run in runs
    ]

    class Registry(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(json.dumps({"schema": json.dumps(schema)}).encode())

    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        decoder = MessageDecoder(
            Input(key=("host",), schema_registry=f"http://127.0.0.1:{server.server_port}")
        )

        def decode() -> int:
            return sum(len(batch) for poll in polls for batch in decoder.decode(poll))

        report("avro", decode(), cpu_seconds(decode))


def time_encoding(records: int, folder: Path) -> None:
    (path := folder / "input").write_bytes(jsonl(table(records)))
    batches = list(read(Input(source=str(path), key=("host",))))
    for name, threshold, bands in (("", 4, False), ("-bands", 4, True), ("-all-anomalies", 1e-3, False)):
        scorer = Scorer(msgspec.convert({"alerts": {"threshold": threshold}}, Settings))
        results = [Results(batch, scorer.score(batch, expected=bands)) for batch in batches]
        work = partial(encode, output=Output(bands=bands))
        report(f"encode{name}", records, cpu_seconds(lambda w=work, r=results: sum(map(len, map(w, r)))))


def time_processes(names: list[str], points: int, folder: Path) -> None:
    """The first case sets the rate that the others are compared with."""
    (path := folder / "input").write_bytes(CASES["json"](10))
    seconds([*STREAMER, "run", path])  # It may have to compile.
    print("| Format | Points/s | Share of the first | CPU µs a point |\n" + "|---" * 4 + "|")
    first = None
    for name in names:
        path.write_bytes(CASES[name](points))
        before = os.times().children_user + os.times().children_system
        rate = points / seconds([*STREAMER, "run", path, *["--key", "host"] * (name not in agents.FORMATS)])
        spent, first = os.times().children_user + os.times().children_system - before, first or rate
        print(f"| {name} | {rate:,.0f} | {rate / first:.0%} | {spent / points * 1e6:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"avro, encode, {', '.join(CASES)}".replace("%", "%%")
    )
    parser.add_argument("--records", type=int, help="Default: 200,000, or 2,000,000 with --whole")
    parser.add_argument("--whole", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.whole:
            names = ["json", *(arguments.cases or agents.FORMATS)]
            return time_processes(names, arguments.records or 2_000_000, Path(folder))
        arguments.records = arguments.records or 200_000
        for name in arguments.cases or [*CASES, "avro", "encode"]:
            if name == "encode":
                time_encoding(arguments.records, Path(folder))
            elif name == "avro":
                time_avro(arguments.records)
            else:
                time_decoding(name, CASES[name](arguments.records), Path(folder))


if __name__ == "__main__":
    main()
