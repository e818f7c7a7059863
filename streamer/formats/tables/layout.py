"""Works out a table's delimiter and header from its first lines."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from streamer.formats import names, units
from streamer.formats.numerals import MISSING
from streamer.formats.tables.cells import SPACES, cells_of
from streamer.formats.times import CLOCK, DATE
from streamer.settings.input import Input

DELIMITERS = {None: "\t;|, ", "csv": "\t;|,", "tsv": "\t", "columns": SPACES}

_NUMBER = re.compile(
    rf"[-+(\u2212$€£ ]*[.,]?\d[\d.,' \xa0\u202f]*+([eE][-+]?\d+)?([ %$€£)]*|{units.PATTERN})"
)
_COMMENT = re.compile(r"# |#(group|datatype|default)[,;\t]")  # The last are InfluxDB's annotations.
_TIME = re.compile(f"{DATE}|{CLOCK}")
_UNIT = re.compile(rf"[(\[].*[)\]]|%|(?i:deg.*|volts|meters|percent)|{units.PATTERN}")
_DATE = re.compile(DATE)
_MISSING = re.compile(MISSING)


class Layout(NamedTuple):
    delimiter: str
    names: tuple[str, ...]
    preamble: frozenset[str] = frozenset()  # The header and the lines above it, which may come again.
    start: int = 0  # The first line after the header.
    open_ended: bool = False  # The last column is text that may hold spaces, as `ps` prints it.


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) and not _TIME.match(cell)


def is_word(cell: str) -> bool:
    return not (_NUMBER.fullmatch(cell) or _TIME.match(cell) or _MISSING.match(cell))


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


def header_names(cells: Sequence[str], settings: Input) -> tuple[str, ...]:
    """Distinct names. One that the settings spell in another case takes their spelling."""
    named = (*settings.key, *settings.features, *settings.ignore, *settings.keep, *settings.time)
    spellings = {name.casefold(): name for name in named if name not in cells}
    seen: Counter[str] = Counter()
    header = []
    for place, cell in enumerate(cells):
        name = " ".join(cell.split())
        name = re.sub(r"^# ?(?=\w)(?!of )", "", name) if place == 0 else name or f"column_{place + 1}"
        name = spellings.get(name.casefold(), name)
        seen[name] += 1
        header.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return tuple(header)


def find_layout(lines: Sequence[str], settings: Input, *, final: bool) -> Layout | None:
    """None until the lines show it. With `final`, no more will come."""
    numbered = [(at, line) for at, line in _unbroken(lines) if line.startswith("# ") or not is_comment(line)]
    delimiter = _delimiter([line for _, line in numbered], DELIMITERS[settings.format])
    rows = [(place, cells) for place, line in numbered if any(cells := uncommented(line, delimiter))]
    data = [at for at, (place, cells) in enumerate(rows) if _is_data(lines[place], cells)]
    if not data:
        if final and rows and len(rows[0][1]) == len(rows[-1][1]) > 1 and delimiter != SPACES:
            return Layout(
                delimiter, header_names(rows[0][1], settings), start=rows[0][0] + 1
            )  # Numbers may come.
        return None
    named = len(rows[data[0] - 1][1]) if data[0] else 0
    if (
        delimiter == SPACES
        and named > 1
        and all(any(map(is_word, rows[at][1][named - 1 : named])) for at in data)
    ):
        rows = [(place, cells[:named]) for place, cells in rows]  # The last column's text may hold spaces.
    # Of widths as common as each other, the later is the table's and the earlier the title's.
    width = Counter(len(rows[at][1]) for at in reversed(data)).most_common(1)[0][0]
    top = rows[data[0]][1]
    if len(top) > width and named == len(top) - top[0].endswith(":"):  # Short rows outnumber those that fit.
        width = len(top)
    width = _width_of_first_table(rows, data) or width
    data = [at for at in data if len(rows[at][1]) == width]
    first = next(
        at for at in data if not _heads(rows[at][1], [rows[later][1] for later in data if later > at])
    )
    sample = rows[first][1]
    open_ended = delimiter == SPACES and is_word(sample[-1])
    if header := _header(rows[:first], lines, sample):
        place, cells = header
        for below, row in rows[:first]:
            if below == place + 1 and (_are_units(row, sample) or _names_index(row, sample)):
                place = below
        preamble = frozenset(line for line in lines[: place + 1] if line.strip())
        header_row = header_names(settings.columns or cells, settings)
        return Layout(delimiter, header_row, preamble, place + 1, open_ended)
    if any(map(is_word, sample)) and len(data) < 3 and not (final or settings.columns):
        return None  # It may yet prove to be a title.
    start = rows[first][0]
    return Layout(
        delimiter, settings.columns or _invented_names(sample), frozenset(lines[:start]), start, open_ended
    )


def _width_of_first_table(rows: list[tuple[int, list[str]]], data: list[int]) -> int:
    """Rows with times under a header are a table and no titles, however long the one after them. Or 0."""
    for (_, header), (_, one), (_, two) in (rows[at - 1 : at + 2] for at in data if 0 < at < len(rows) - 1):
        timed = all(len(cells) == len(header) and any(map(_TIME.match, cells)) for cells in (one, two))
        if timed and len(header) > 2 and all(map(is_word, header[1:])):
            return len(header)
    return 0


def _invented_names(sample: Sequence[str]) -> tuple[str, ...]:
    """For a table with no header. The first column that holds a date or a recent epoch is its time."""
    if len(sample) == 1:
        return ("value",)
    timed = next(
        (place for place, cell in enumerate(sample) if _TIME.match(cell) or _is_recent_epoch(cell)), None
    )
    return tuple("time" if place == timed else f"column_{place + 1}" for place in range(len(sample)))


def _is_recent_epoch(cell: str) -> bool:
    return bool(re.fullmatch(r"1[4-9]\d{8}(\d{3}){0,3}(\.\d+)?", cell))


def _unbroken(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The lines with something on them, by place. One that a quoted cell wraps is joined to the next."""
    held = ""
    for place, line in enumerate(lines):
        line, held = held + line, ""
        if line.count('"') % 2 and any(later.count('"') % 2 for later in lines[place + 1 : place + 4]):
            held = line + " "
        elif line.strip():
            yield place, line


def _are_units(row: list[str], sample: list[str]) -> bool:
    """Whether a row has words where the data has numbers, and no number or time of its own."""
    if any(is_number(cell) or _TIME.match(cell) for cell in row):
        return False
    return any(is_word(cell) and is_number(below) for cell, below in zip(row, sample, strict=False))


def _is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(cell))


def _names_index(row: list[str], sample: list[str]) -> bool:
    """Whether a row only names the column of times, as pandas writes under a header of several levels."""
    return is_word(row[0]) and not any(row[1:]) and bool(_TIME.match(sample[0]))


def uncommented(line: str, delimiter: str) -> list[str]:
    return cells_of(line.removeprefix("# "), delimiter)


def _is_data(line: str, cells: list[str]) -> bool:
    return not is_comment(line) and any(map(is_number, cells))


def _delimiter(lines: list[str], candidates: str) -> str:
    """The first that splits most lines with digits, and leaves a number in them."""
    recent = [line for line in lines if re.search(r"\d", line) and not is_comment(line)][-20:]
    for delimiter in candidates:
        if delimiter == SPACES and (headed := _under_header(lines, candidates.strip(SPACES))):
            return headed
        if delimiter == SPACES and all(is_number(line) and line[-1].isalpha() for line in recent or [""]):
            break  # One column, with units.
        rows = [cells_of(line, delimiter) for line in recent]
        if 2 * sum(len(cells) > 1 and any(map(is_number, cells)) for cells in rows) >= max(len(rows), 1):
            lone_name = is_word(lines[0]) and delimiter not in lines[0] and len(lines) > 1
            if (
                delimiter == ","
                and lone_name
                and all(re.fullmatch(r"-?\d+(,\d+)?", row) for row in lines[1:])
            ):
                return ";"  # One named column, with decimal commas.
            return delimiter
    if recent and is_number(recent[-1].strip()):  # One column.
        return "," if "," in candidates else candidates[0]
    return next((delimiter for delimiter in candidates if lines and delimiter in lines[0]), candidates[0])


def _under_header(lines: list[str], candidates: str) -> str | None:
    """A delimiter that makes the last line a row of data under a header, whatever titles came before."""
    for delimiter in candidates if len(lines) > 1 else "":
        header, row = (cells_of(line, delimiter) for line in lines[-2:])
        if len(header) == len(row) > 1 and not any(map(is_number, header)) and any(map(is_number, row)):
            return delimiter
    return None


def _heads(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row with numbers in it is a header all the same, like `time,1,2` or pandas' `,0,1`."""
    if not below:
        return False
    counting = [cell for cell in row if cell] == [str(number) for number in range(sum(map(bool, row)))]
    if counting and len(row) > 1 and any("." in cell for cell in below[0]):
        return True
    years = [int(cell) for cell in row if re.fullmatch(r"(19|20)\d\d", cell)]
    if len(years) > max(len(row) / 2, 5) and years == list(range(years[0], years[0] + len(years))):
        return True
    return (
        is_word(row[0])
        and 2 * sum(is_word(cells[0]) for cells in below[:9]) <= len(below[:9])
        and not is_word(below[0][0])
    )


def _header(
    above: list[tuple[int, list[str]]], lines: Sequence[str], sample: list[str]
) -> tuple[int, list[str]] | None:
    """The line that names the columns: above it may be titles, and below it units or gaps."""
    candidates = list(_fitting(above, lines, sample))

    def merit(candidate: tuple[int, list[str]]) -> tuple[int, bool, int, int]:
        place, cells = candidate
        named = sum(is_word(cell) and bool(re.match(r"%?[^\W\d]|@", cell)) for cell in set(cells))
        return named, any(map(names.time_rank, cells)), -sum(map(_is_unit, cells)), place

    best = max(candidates, key=merit, default=None)
    return best if best and (any(map(is_word, best[1])) or any(map(is_number, best[1]))) else None


def _fitting(
    above: list[tuple[int, list[str]]], lines: Sequence[str], sample: list[str]
) -> Iterator[tuple[int, list[str]]]:
    width = len(sample)
    filled = max(place for place, cell in enumerate(sample) if cell) + 1
    for place, cells in above:
        if any(_DATE.match(cell) and _DATE.match(below) for cell, below in zip(cells, sample, strict=False)):
            continue  # A row of data, with words where its numbers would be.
        if len(cells) == width:
            yield place, ["time" if _TIME.match(cells[0]) and is_word(cells[-1]) else cells[0], *cells[1:]]
        elif len(cells) == width + 1 and cells[0].endswith(":") and not is_word(sample[0]):
            yield place, cells[1:]  # As after iostat's "avg-cpu:".
        elif width == 1 or (len(cells) == width + 1 and is_word(sample[-1]) and all(map(is_word, cells))):
            yield place, [*cells[: width - 1], " ".join(cells[width - 1 :])]  # As in df's "Mounted on".
        elif filled <= len(cells) < width or (len(cells) > width and not any(cells[width:])):
            yield place, cells[:width]  # One of them ends in a delimiter.
        elif place == above[-1][0] and len(cells) > 1 and all(map(is_word, cells)):
            if len(cells) == width - 1 and (sample[0] in ("0", "1") or is_word(sample[0])):
                yield place, ["", *cells]  # R leaves its row names without a heading.
            elif lines[place].count(" ") < len(cells) * 2:
                yield place, cells  # Rows that do not fit it are refused, rather than misnamed.
