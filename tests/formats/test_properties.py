"""Seeded fuzzing: no input crashes a parser, and no neighbour or read size changes a record."""

import csv
import io
import json
import os
import random
from contextlib import suppress

import pytest

from streamer.errors import StreamerError
from streamer.formats import MessageDecoder
from streamer.settings.input import Input
from tests.formats.decoding import Decoded, as_bytes, from_file, jsonl, messages
from tests.formats.test_agents import RECORDS
from tests.formats.test_tables import CLEAN, SAVED
from tests.formats.test_times import SPELLINGS

SEEDS = range(int(os.environ.get("FUZZ_SEEDS", "8")))
SPLINTERS = [
    *(bytes([byte]) for byte in b'{}[]",:;=\\ \t\n\r\0\xff#-.0189%'),
    b"NaN",
    b"null",
    b"1e999",
    "é٣".encode(),
]
ODD_VALUES = [None, True, 0, -1.5, 10**400, 1e308, "", "x", "7", "1,5", [], [1], [{}], {}, {"a": 1}, [[None]]]
DOCUMENTS = [record for record, *_ in RECORDS.values()] + [{"time": cell, "v": 1} for cell in SPELLINGS[::3]]
DOCUMENTS += [
    {"host": "a", "date": "2026-01-05", "time": "12:00", "v": [1, {"w": "2"}], "points": [{"t": 1}]}
]


def splintered(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data) + 1)
        data[at : at + chance.choice([0, 1, 1, 5])] = chance.choice([b"", *SPLINTERS])
    return bytes(data)


def retyped(value, chance):
    if chance.random() < 0.08:
        return chance.choice(ODD_VALUES)
    if isinstance(value, dict):
        return {name: retyped(item, chance) for name, item in value.items() if chance.random() > 0.04}
    return [retyped(item, chance) for item in value] if isinstance(value, list) else value


def damaged_record(chance):
    document = chance.choice(DOCUMENTS)
    if chance.random() < 0.2:
        return {
            "time": splintered(str(chance.choice(SPELLINGS)).encode(), chance).decode(errors="ignore"),
            "v": 1,
        }
    return splintered(as_bytes(document), chance) if chance.random() < 0.4 else retyped(document, chance)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_message_decodes_alike_alone_and_among_others(seed):
    chance = random.Random(seed)
    settings = Input(**chance.choice([{}, {"keep": ("*",)}, {"key": ("host",)}, {"timezone": "Asia/Tokyo"}]))
    usual = chance.choice(DOCUMENTS[-8:])
    share = chance.choice([0.03, 1])
    records = [damaged_record(chance) if chance.random() < share else usual for _ in range(240)]
    decoder = MessageDecoder(settings)
    together = [
        batch for at in (0, 80, 160) for batch in decoder.decode(messages(records[at : at + 80], first=at))
    ]
    alone = [
        b
        for at, one in enumerate(records)
        for b in MessageDecoder(settings).decode(messages([one], first=at))
    ]
    together, alone = Decoded.of(together), Decoded.of(alone)
    assert together.reasons == alone.reasons
    assert together.points == alone.points
    accounted = {*together.each("offset")} ^ {offset for offset, _ in together.reasons}
    assert accounted == set(range(len(records)))


@pytest.mark.parametrize("seed", SEEDS)
def test_damage_after_the_first_rows_is_read_alike_at_any_read_size(seed):
    chance = random.Random(seed)
    for sound in (
        CLEAN.encode(),
        SAVED["aligned"].encode(),
        jsonl({"v": 1}, {"v": 2}),
        b'{\n "v": "a"\n, "w": 1\n}\n',
    ):
        data = sound * 30 + b"".join(splintered(sound, chance) for _ in range(8))
        whole, pieces = from_file(data), from_file(data, chance.randint(5, 200))
        assert whole.reasons == pieces.reasons
        assert whole.points == pieces.points


@pytest.mark.parametrize("seed", SEEDS)
def test_any_file_gives_sound_batches_or_a_message(seed):
    chance = random.Random(seed)
    for sound in [*SAVED.values(), json.dumps(DOCUMENTS[:3], indent=1), "1\n2\n", "a b\n1 2\n"]:
        with suppress(StreamerError):
            decoded = from_file(splintered(as_bytes(sound), chance), chance.choice([None, 20]))
            offsets = {*decoded.each("offset")} ^ {offset for offset, _ in decoded.reasons}
            assert offsets == set(range(len(offsets)))


@pytest.mark.parametrize("seed", SEEDS)
def test_what_the_csv_module_writes_is_read_back(seed):
    chance = random.Random(seed)
    delimiter, quoting = chance.choice(",;\t"), chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    notes = ["x"] * 30 + ["a" + "".join(chance.choices('b ,;\t"\n\\é', k=4)) + "z" for _ in range(50)]
    rows = [(note, chance.uniform(-1e3, 1e3)) for note in notes]
    csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows([("note", "v"), *rows])
    decoded = from_file(text.getvalue(), chance.choice([None, 50]), key=("note",))
    assert [(point.key, point.values["v"]) for point in decoded.points] == rows


@pytest.mark.parametrize("seed", SEEDS)
def test_escaped_line_protocol_is_read_back(seed):
    chance = random.Random(seed)
    for _ in range(20):
        tag, field, text = ("a" + "".join(chance.choices('b ,="é', k=4)) + "z" for _ in range(3))
        escaped = [name.replace(",", r"\,").replace(" ", r"\ ").replace("=", r"\=") for name in (tag, field)]
        line = 'm,tag={} {}=1i,note="{}"'.format(*escaped, text.replace('"', r"\""))
        (point,) = Decoded.of(MessageDecoder(Input(keep=("tag", "note"))).decode(messages([line]))).points
        assert (point.values, point.kept) == ({field: 1}, {"tag": tag, "note": text})
