"""Delimited text, through libraries: chardet decodes it, CleverCSV picks the delimiter, Arrow
parses the lines that are regular, and the standard library splits the others."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, TextIO, TypeAlias

import numpy as np

from ._cells import MISSING, Rows

Kind: TypeAlias = Literal["numbers", "text", "distinct"]
"""How Arrow gives a column. "distinct" is each different cell once, and its codes."""

# A table has too few words to tell more code pages than these apart.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp932", "gb18030")
_ONE_COLUMN = "\x1f"
_NUMBER_WITH_COMMA = r"-?\d+(,\d+)?"


def open_text(path: Path) -> TextIO:
    """The encoding is judged on the first lines that are not ASCII, as digits only mislead."""
    with path.open("rb") as stream:
        pieces = iter(lambda: stream.read(2**18), b"")
        piece = next((each for each in pieces if not each.isascii()), b"") + stream.readline(2**18)
    if not piece:
        return path.open(encoding="ascii")
    import chardet

    telling = b"\n".join(line for line in piece.splitlines() if not line.isascii())
    found = chardet.detect(telling, include_encodings=_ENCODINGS)["encoding"]
    return path.open(encoding=found or "utf-8")


def read_lines(stream: TextIO, size: int) -> str:
    """About this many characters, up to a line's end that is not between quotes."""
    text = stream.read(size) + stream.readline()
    rest: list[str] = []
    is_quoted = text.count('"') % 2 if '"' in text else 0
    # A lone quote may be a sign for inches, which is never closed.
    while is_quoted and len(rest) < 1000:
        rest.append(stream.readline())
        is_quoted ^= rest[-1].count('"') % 2
    return text + "".join(rest)


def blocks_of(stream: TextIO, size: int) -> Iterator[str]:
    return iter(lambda: read_lines(stream, size), "")


def delimiter_of(head: str) -> str:
    """From the last lines, which are past any title. A space stands for any run of blanks."""
    lines = [line.strip(" ") for line in head.split("\n") if line.strip()]
    last = [*itertools.islice(filter(re.compile(r"\d").search, reversed(lines)), 200)] or lines
    last = last[:: 1 + len(last) // 32]
    bare = [re.sub(r'"[^"]*"', "", line) for line in last]
    candidates = [each for each in ";\t|, " if 2 * sum(each in line for line in bare) >= len(bare)]
    if lines and "," in candidates:
        has_rival = any(each in candidates for each in ";\t|")
        are_in_numbers = not re.search(r"(?<!\d),|,(?!\d)", "\n".join(bare))
        if (has_rival and are_in_numbers) or _commas_are_decimal(lines):
            candidates.remove(",")
    others = [each for each in candidates if each != " "]
    if len(others) < 2:
        return (others or candidates or [_ONE_COLUMN])[0]
    import clevercsv

    sample = "\n".join(line[:2000] for line in [*lines[:1], *last])
    found = clevercsv.Detector().detect(sample, delimiters=others)
    return (found and found.delimiter) or others[0]


def _commas_are_decimal(lines: list[str]) -> bool:
    """Between spaces, or under a single name. Any sniffer would split the numbers in two."""
    spaced = rf"({_NUMBER_WITH_COMMA}\s+)+{_NUMBER_WITH_COMMA}"
    rows = [*itertools.dropwhile(re.compile(_NUMBER_WITH_COMMA).fullmatch, reversed(lines))]
    is_named = (
        rows
        and re.fullmatch(r"[^\W\d]\w*( \(.*\))?", rows[0])
        and not any(row[0].isdigit() for row in rows)
    )
    last = [line for line in lines[-5:] if not line[0].isalpha()]
    return bool(is_named or (last and all(re.fullmatch(spaced, line) for line in last)))


def with_single_spaces(text: str) -> str:
    """Columns that are aligned with blanks, as columns that one space parts."""
    text = text.replace("\t", " ")
    codes = np.frombuffer(f"{text}\n".encode(), np.uint8)
    is_spare = (codes[:-1] == ord(" ")) & (codes[1:] <= ord(" "))
    if is_spare.any():
        text = str(codes[:-1].compress(~is_spare).data, "utf-8")
    if "i" in text or "j" in text:  # MATLAB displays a complex number as 1.5 - 2i.
        text = re.sub(r" (?<=[\d.] )([+-]) (?=[\d.]\S*[ij]\b)", r"\1", text)
    return "\n".join([line.lstrip(" ") for line in text.split("\n")])


def split_rows(text: str, delimiter: str) -> Rows:
    """Whatever their widths. Lines count from 1."""
    if "\0" in text:
        raise ValueError("it has NUL bytes, as binary files do; save it as UTF-8 text")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    stripped = ([*map(str.strip, row)] for row in reader)
    return [(reader.line_num, row) for row in stripped if any(row)]


def parse_regular(
    text: str, delimiter: str, decimal_mark: str | None, kinds: Sequence[Kind]
) -> Any:
    """Arrow's record batch, with a row for each line. None if a line has another width, or a
    column of "numbers" holds anything but plain ones and missing cells."""
    import pyarrow
    import pyarrow.csv

    by_kind = {
        "numbers": pyarrow.float64(),
        "text": pyarrow.string(),
        "distinct": pyarrow.dictionary(pyarrow.int32(), pyarrow.string()),
    }
    types = {str(j): by_kind[kind] for j, kind in enumerate(kinds)}
    spellings = {"NaN", *MISSING, *map(str.upper, MISSING), *map(str.title, MISSING)}
    data, has_quotes = text.encode(), '"' in text
    try:
        (batch,) = pyarrow.csv.read_csv(
            pyarrow.py_buffer(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=[*types]
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char=has_quotes and '"',
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                check_utf8=False,
                null_values=[space + each for each in spellings for space in ("", " ")],
                decimal_point=decimal_mark or ".",
            ),
        ).to_batches()
    except ValueError:
        return None
    has_broken_rows = has_quotes and len(batch) < text.count("\n", 0, -1) + 1
    return None if has_broken_rows else batch
