"""Split CSV and other delimited text into cells."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from math import inf

import numpy as np
import polars as pl

from treatwise.arrays import Integers
from treatwise.errors import InputError, counted
from treatwise.files import check_expansion
from treatwise.records import grids
from treatwise.records.grids import Grid, check_shape, empty_rows, find_header, is_blank, is_numeral, span

SEPARATORS = ",;\t|"

BATCH_BYTES = 2**24
MAX_ROW_BYTES = 2**25

_HEAD_BYTES = 2**20
_LINES_IN_A_CELL = 1_000  # past this, the slower search for the end of a row takes over
_ENCODING_FIX = 'Save the file as UTF-8, or set `encoding`, such as encoding = "cp1252" or "utf-16".'


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: list[str]
    header_row: int  # as a spreadsheet numbers it
    body_start: int  # in bytes
    merit: tuple[int, ...]


def read_delimited(
    file: io.BufferedReader, expected: Collection[str], encoding: str, most: float = inf
) -> Iterator[Grid]:
    """The header and the cells, all as text, in batches of whole rows. `most` limits the unpacked bytes."""
    blocks = _text_blocks(_unpacked_blocks(file, most), encoding)
    content = next(blocks, b"")
    if len(content) < BATCH_BYTES and not content.strip(f"{SEPARATORS} \r\n".encode()) and not file.peek(1):
        yield Grid([], pl.DataFrame())
        return
    layout, content = _best_layout(content, expected)
    content = content[layout.body_start :]
    while True:
        following = next(blocks, None)
        end = len(content) if following is None else _end_by_quote_count(content)
        if not (split := _split_quickly(content[:end], layout)):
            end = len(content) if following is None else _end_by_cells(content, layout.separator)
            split = _split_carefully(content[:end], layout)
        cells, widths = split
        header = _fit_header(layout, cells, widths, content.startswith(b'"'))
        yield Grid(header, cells, layout.header_row + 1, "." if layout.separator == "," else None)
        if following is None:
            return
        has_row_names = header[: len(layout.header)] != layout.header
        layout = replace(
            layout, header=header if has_row_names else layout.header, header_row=layout.header_row + cells.height
        )
        content = content[end:] + following


def _best_layout(content: bytes, expected: Collection[str]) -> tuple[_Layout, bytes]:
    separators = SEPARATORS
    if hint := re.match(rb'(?i)"?sep=([\t -~])"?[,;\t| ]*\r?\n', content):
        # Excel obeys this line and does not show it, so it takes no row number.
        separators, content = hint[1].decode().replace('"', ","), content[hint.end() :]
    head = content[:_HEAD_BYTES].decode(errors="ignore")
    layouts = [layout for separator in separators if (layout := _layout(head, separator, expected))]
    if not layouts:
        raise InputError("no header was found. The first rows should name the columns, with the data below.")
    layout = max(layouts, key=lambda layout: layout.merit)
    check_shape(0, len(layout.header))
    return layout, content


def _unpacked_blocks(file: io.BufferedReader, most: float) -> Iterator[bytes]:
    if not file.peek(2).startswith(b"\x1f\x8b"):
        yield from iter(lambda: file.read(BATCH_BYTES), b"")
        return
    size = 0
    try:
        with gzip.open(file) as plain:
            while block := plain.read(BATCH_BYTES):
                size += len(block)
                if size > most:
                    raise InputError(f"it unpacks to over {most / 2**20:,.0f} MB. Keep only the columns you need.")
                if file.seekable():
                    check_expansion(size, file.tell())
                yield block
    except (OSError, EOFError, zlib.error):
        raise InputError("the gzip file is damaged or cut short. Copy or export it again.") from None


def _text_blocks(blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """The file's text as UTF-8."""
    try:
        "".encode(encoding)  # also refuses the codecs that are not for text
        decoder = codecs.getincrementaldecoder(encoding)()
    except (LookupError, ValueError):
        raise InputError(f"'{encoding}' is not a known text encoding. {_ENCODING_FIX}") from None
    lines, ends_with_return = 0, None
    for block in chain(blocks, [b""]):
        if encoding != "utf-8" or not block.isascii() or decoder.getstate()[0]:
            try:
                block = decoder.decode(block, final=not block).encode(errors="replace")
            except UnicodeError as error:
                line = lines + block.count(b"\n", 0, getattr(error, "start", 0)) + 1
                raise InputError(f"line {line} is not {encoding.upper()} text. {_ENCODING_FIX}") from None
        if (at := block.find(b"\0")) >= 0:
            line = lines + block.count(b"\n", 0, at) + 1
            raise InputError(f"line {line} has a NUL byte, so it is not plain text. {_ENCODING_FIX}")
        if ends_with_return is None:
            block = block.removeprefix(codecs.BOM_UTF8)
            ends_with_return = block.find(b"\n", 0, _HEAD_BYTES) < 0  # Excel's "CSV (Macintosh)"
        if ends_with_return:
            block = block.replace(b"\r", b"\n")
        lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        if block:
            yield block


def _end_by_quote_count(content: bytes) -> int:
    """Where the last whole row ends, if quotes are used only as RFC 4180 says."""
    end = content.rfind(b"\n") + 1
    if len(content) - end > MAX_ROW_BYTES:
        raise InputError(f"a row is over the limit of {MAX_ROW_BYTES // 2**20} MB. Check that it is the right file.")
    quotes = content.count(b'"', 0, end) if b'"' in content else 0
    at = end
    for _ in range(_LINES_IN_A_CELL):
        if quotes % 2 == 0 and at:
            return at
        previous = content.rfind(b"\n", 0, max(at - 1, 0)) + 1
        quotes, at = quotes - content.count(b'"', previous, at), previous
    return end


def _end_by_cells(content: bytes, separator: str) -> int:
    """Where the last whole row ends, when a quote counts only at the start of a cell."""
    mark = re.escape(separator)
    cell = rf' *+(?:"(?:[^"]++|"")*+"|(?!"))[^{mark}\n]*+'
    rows = re.match(rf"(?:{cell}(?:{mark}{cell})*+\n)*+".encode(), content)
    end = rows.end() if rows else 0
    return end if len(content) - end <= MAX_ROW_BYTES else len(content)  # splitting it all finds the open quote


def _layout(head: str, separator: str, expected: Collection[str]) -> _Layout | None:
    """How the first lines read with one separator."""
    stream = io.StringIO(head, newline="")
    rows, ends = [], []
    with suppress(csv.Error):  # the reading of the whole file says what is wrong, and where
        reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
        for row in islice(reader, grids.HEADER_SEARCH_ROWS):
            rows.append(row)
            ends.append(stream.tell())
    if not (found := find_header(rows, expected)):
        return None
    at, hits = found
    header = rows[at]
    named = not all(is_numeral(cell) for cell in header if cell)
    whole = sum(len(row) - len(header) in (0, 1) for row in rows[at:])
    exact = sum(len(row) == len(header) for row in rows[at:])
    merit = (hits, named, len(header) > 1, whole, exact, len(header))
    return _Layout(separator, header, at + 1, len(head[: ends[at]].encode()), merit)


def _widths(content: bytes, layout: _Layout) -> Integers:
    """The number of cells in each row, if quotes are used only as RFC 4180 says."""
    others = bytes(set(range(256)) - set(f'{layout.separator}"\n'.encode()))
    marks = np.frombuffer(content.translate(None, others), np.uint8)
    quoted = False
    if (quotes := marks == ord('"')).any():
        inside = np.logical_xor.accumulate(quotes)
        marks, quoted = marks[~(inside | quotes)], bool(inside[-1])
    ends = np.flatnonzero(marks == ord("\n"))
    if content and (quoted or not content.endswith(b"\n")):
        ends = np.append(ends, len(marks))
    return np.diff(ends, prepend=-1)


def _split_quickly(content: bytes, layout: _Layout) -> tuple[pl.DataFrame, Integers] | None:
    """Cells and row widths, or None if the quoting is not regular enough for polars to be trusted."""
    widths = _widths(content, layout)
    width = max(int(widths.max(initial=0)), len(layout.header))
    check_shape(len(widths), width)
    if b'"' in content:
        separator = re.escape(layout.separator)
        cell = rf'("([^"]|"")*"|[^"{separator}\n]*)'
        regular = rf"\A({cell}({separator}|\r?\n))*{cell}\z"
        if not pl.Series([content]).cast(pl.String).str.contains(regular).item():
            return None
    # polars takes the width from the first line, so it is given a full one.
    content = layout.separator.join(map(str, range(width))).encode() + b"\n" + content
    try:
        cells = pl.read_csv(content, separator=layout.separator, infer_schema=False, has_header=False)[1:]
    except pl.exceptions.PolarsError:
        return None
    return (cells, widths) if cells.shape == (len(widths), width) else None


def _split_carefully(content: bytes, layout: _Layout) -> tuple[pl.DataFrame, Integers]:
    """Cells and row widths of a file with inch marks in bare cells or spaces before quoted ones."""
    stream = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    reader = csv.reader(stream, delimiter=layout.separator, skipinitialspace=True, strict=True)
    batches, widths = [pl.Series(dtype=pl.List(pl.String))], list[int]()
    try:
        while True:
            batch = []
            for row in islice(reader, 50_000):
                batch.append("\0".join(row))
                widths.append(len(row))
            if not batch:
                break
            batches.append(pl.Series(batch).str.split("\0"))
    except csv.Error:
        raise InputError(
            f"row {layout.header_row + len(widths) + 1} has a quotation mark that is not closed at the "
            'end of its cell. Close it, and double any quotation mark inside the cell ("").'
        ) from None
    width = max([len(layout.header), *widths])
    check_shape(len(widths), width)
    rows = pl.concat(batches).to_frame("row")
    columns = (pl.col("row").list.get(at, null_on_oob=True).replace("", None) for at in range(width))
    cells = rows.select(column.alias(str(at)) for at, column in enumerate(columns))
    return cells, np.array(widths, dtype=np.int64)


def _fit_header(layout: _Layout, cells: pl.DataFrame, widths: Integers, starts_quoted: bool) -> list[str]:
    """A name for each column, once every row is known to line up with the header."""
    header = layout.header
    padded = header + [""] * (cells.width - len(header))
    if (widths == len(header)).all():
        return padded
    rows = np.delete(np.arange(cells.height), empty_rows(cells))
    if not len(rows):
        return padded
    named, found = span(header), widths[rows]
    spilled = np.zeros(len(rows), dtype=bool)
    for column in cells.get_columns()[len(header) :]:
        spilled |= ~is_blank(column).to_numpy()[rows]
    if spilled.any() and (found == len(header) + 1).all():
        # R's write.table gives row names no header. Bare commas could instead be decimal commas.
        first = cells.to_series(0).gather(rows)
        counts_up = first.cast(pl.Int64, strict=False).eq_missing(pl.Series(range(1, len(rows) + 1))).all()
        if first.is_unique().all() and (starts_quoted or (counts_up and layout.separator != ",")):
            return ["", *padded[:-1]]
    # A separator may end every row or none, but a row unlike the rest has its cells out of line.
    usual = int(np.bincount(found).argmax())
    if usual < named or (spilled & (found == usual)).any():
        usual = len(header)
    if not (odd := np.flatnonzero(found != usual)).size:
        return padded
    width = int(found[odd[0]])
    fix = (
        f"Put quotes round any cell that holds {layout.separator!r}, or remove the extra cell."
        if width > usual
        else "Add the missing cells, or delete the row if it is a note."
    )
    norm = f"the header has {usual}" if usual == len(header) else f"most rows have {usual}"
    row = layout.header_row + 1 + rows[odd[0]]
    raise InputError(f"row {row} has {counted(width, 'cell')} but {norm}. {fix}")
