"""What one cell of a table says."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeAlias

# Each row that is not empty, with its line.
Rows: TypeAlias = list[tuple[int, list[str]]]

MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", ".", "--", ".."))
SHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
AMOUNT_SIGN = re.compile(r"(?<![^+-])[$£€¥₹]\s*|\s*[$£€¥₹%]$")

_PLAIN = re.compile(r"-?\d+([.,]\d+)?([eE][+-]?\d+)?")
_ACCOUNTANTS_ZERO = re.compile(r"[$£€¥₹]\s*-|-\s*[$£€¥₹]")
_VOTES = 1000
_TRUTHS = {"false": 0.0, "true": 1.0}
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{separators}'\s]\d{{3}})+(\{mark}\d+)?")
    for mark, separators in ((".", ","), (",", "."))
}


def number_in(cell: str, decimal_mark: str | None = ".") -> complex | None:
    """Reads 1.5, 1,234.5, $4, 12%, TRUE, 1+2i and (1+2j). With no mark, a comma is not read."""
    if "_" in cell or (decimal_mark is None and "," in cell):
        return None
    if _ACCOUNTANTS_ZERO.fullmatch(cell):
        return 0.0
    text = AMOUNT_SIGN.sub("", cell.replace("\u2212", "-"))
    if _GROUPED[decimal_mark or "."].fullmatch(text):
        text = "".join(
            text.replace("." if decimal_mark == "," else ",", "").replace("'", "").split()
        )
    if decimal_mark == ",":
        if "." in text:
            return None
        text = text.replace(",", ".")
    try:
        return float(text) / (100 if cell.endswith("%") else 1)
    except ValueError:
        return _complex_in(text) if re.search(r"\d", text) else _TRUTHS.get(text.lower())


def _complex_in(text: str) -> complex | None:
    text = re.sub(r"\s*([+-])\s*", r"\1", text).replace("+-", "-")
    if text.startswith("(") and not re.search("[ijIJ]", text):
        return None  # Accountants bracket negative numbers.
    try:
        return complex(re.sub(r"\*?[iIJ](\)?)$", r"j\1", text))
    except ValueError:
        return None


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def looks_numeric(cell: str) -> bool:
    """With either decimal mark, and in brackets too."""
    return _PLAIN.fullmatch(cell) is not None or any(
        number_in(cell.strip("()"), mark) is not None for mark in ".,"
    )


def is_text(cells: Sequence[str]) -> bool:
    """Whether most of a column's cells that are not missing are no numbers."""
    if all(map(_PLAIN.fullmatch, cells[:: 1 + len(cells) // 8])):
        return False
    given = [cell for cell in cells if cell and not is_missing(cell)]
    sample = given[:: 1 + len(given) // 32]
    return 2 * sum(map(looks_numeric, sample)) < len(sample)


def is_word(cell: str) -> bool:
    """Text that is no attempt at a number, unlike "2 mm", "<2" or "#DIV/0!"."""
    return not (re.match(r"\W*\d", cell) or SHEET_ERROR.fullmatch(cell) or looks_numeric(cell))


def decimal_mark_of(cells: Iterable[str]) -> str | None:
    """By a vote of the cells that only one mark explains. None if nothing tells, as in 1,234."""
    votes: Counter[str] = Counter()
    for cell in cells:
        if ("," in cell or "." in cell) and votes.total() < _VOTES:
            marks = [mark for mark in ",." if number_in(cell, mark) is not None]
            if len(marks) == 1:
                votes[marks[0]] += 1
            elif marks and cell.startswith(("$", "£")):  # As in $4,900
                votes["."] += 1
            elif marks and cell.endswith("€") and "." in cell:  # As in 4.900 €
                votes[","] += 1
    return max(",.", key=votes.__getitem__) if votes else None
