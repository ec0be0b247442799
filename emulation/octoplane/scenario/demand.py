"""Reads a square matrix of bytes, a row to a sender, as spreadsheets and scripts save it."""

import csv
import io
import logging
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from octoctl.fabrics.optical.matching import Matrix
from octoctl.fabrics.optical.schedulers import MAX_PORTS
from octoctl.model.errors import InputError
from octoplane.scenario.quantities import parse_bytes
from octoplane.scenario.text import read_text

_log = logging.getLogger(__name__)

_MAX_FILE_BYTES = 32 << 20
_MAX_ENTRY_BYTES = 1 << 50
# Room for labels, totals, titles and notes.
_MAX_LINES = MAX_PORTS + 64
_NOTHING = ("", "-", "–", "—")
_TOTAL = re.compile(r"(grand |row |column )?(totals?|sum):?", re.IGNORECASE)
# NumPy's comments, but not a spreadsheet's #REF! or a corner cell of #. Excel's line that names
# its separator, and Markdown's fence and rule.
_IGNORED_LINE = re.compile(
    r'^(#(?![,;\t]|[A-Z/0]+[!?,;\t]).*|"?sep=."?|```\w*|\|[ :]*---[-:| ]*)$', re.MULTILINE
)
_NUMERIC = re.compile(r"[-+−(]?[.,]?\d")
# `(MB)`, `[MB]`, `in MB`, `unit: MB`, or `MB` alone on a line.
_UNIT = re.compile(
    r"(?:[(\[] ?|\bin |\bunits?[:=]? ?|^\W{0,4}(?=[\w/]+\W*$))"
    r"([kmgt]i?b(?:/s|ps|its?(?:/s)?|ytes?)?)"
    r"(?= ?(?:[)\],;\t\"]|per\b|$))",
    re.IGNORECASE,
)
_PAIR_LIST = re.compile(r"(src|source|from|sender),(dst|dest\w*|target|to|receiver),\w[^,]*")


class Demand(NamedTuple):
    names: list[str]
    bytes: Matrix


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_demand(path: Path) -> Demand:
    """Reads a demand matrix from a CSV file.

    Labels may head the rows, the columns, both or neither. An empty cell is zero.
    """
    text = read_text(path, _MAX_FILE_BYTES)
    try:
        rows, delimiter = _split(text)
        table = _table(rows)
        return _matrix(table, delimiter, _unit(text, table))
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def _split(text: str) -> tuple[list[_Row], str]:
    text = _IGNORED_LINE.sub("", text)
    lines = [line for line in text.split("\n") if line.strip()]
    if len(lines) > 2 * _MAX_LINES:
        raise ValueError(f"it has {len(lines):,} rows, and the limit is {MAX_PORTS:,} ports")
    # A comma may also sit inside a number, so it is tried last.
    delimiter = next(
        (mark for mark in "\t;|," if 2 * sum(mark in line for line in lines) >= len(lines)), " "
    )
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    for cells in reader:
        if len(cells) > _MAX_LINES:
            raise ValueError(f"line {reader.line_num} passes the limit of {MAX_PORTS:,} ports")
        stripped = [" ".join(cell.split()) for cell in cells if cell or delimiter != " "]
        if any(stripped):
            rows.append(_Row(reader.line_num, stripped))
    return rows, delimiter


def _is_word(cell: str) -> bool:
    return cell not in _NOTHING and not _NUMERIC.match(cell)


def _is_prose(cell: str) -> bool:
    """Says whether a cell is part of a title or a note, which may begin with a number."""
    letters = r"[^\W\d]{2}" if _is_word(cell) else r"\b(?!bytes?\b)[^\W\d]{4}"
    return bool(re.search(letters, cell, re.IGNORECASE))


def _is_above_header(rows: list[_Row]) -> bool:
    """Says whether the first row is a title with a comma in it, or the upper of two headers."""
    return (
        len(rows) > 2
        and len(rows[1].cells) > 2
        and all(map(_is_word, rows[1].cells[1:]))
        and all(_is_prose(cell) for cell in rows[0].cells if cell)
    )


def _unit(text: str, table: list[_Row]) -> str:
    """Returns the unit of bare numbers, if a title, a note, the header or its corner gives one."""
    found: dict[str, int] = {}
    first, last = table[0].line, table[-1].line
    lines = enumerate(text.split("\n"), start=1)
    headings = [(number, line) for number, line in lines if line and not first < number <= last]
    if all(_labels(table)):
        headings.append((first, table[0].cells[0]))
    for number, heading in headings:
        for unit in _UNIT.findall(heading):
            if re.fullmatch(r"[KMGT]b|(?i:.*(/s|ps|its?))", unit):
                raise ValueError(
                    f"line {number} gives the unit {unit}; a demand is in bytes, such as MB"
                )
            found.setdefault(unit.upper().removesuffix("S").removesuffix("YTE"), number)
    if len(found) > 1:
        raise ValueError(
            f"line {max(found.values())}: the headings give both {' and '.join(found)}; "
            "keep one, or write the unit in each cell"
        )
    return next(iter(found), "")


def _table(rows: list[_Row]) -> list[_Row]:
    """Returns the rows without titles above, notes below, empty columns on the left, and totals."""

    def is_remark(row: _Row) -> bool:
        filled = [cell for cell in row.cells if cell]
        return len(filled) == 1 and _is_prose(filled[0])

    while rows and (is_remark(rows[0]) or _is_above_header(rows)):
        rows = rows[1:]
    # A sender with nothing to send looks like a note, but the header has its name.
    while rows and is_remark(rows[-1]) and max(rows[-1].cells) not in rows[0].cells:
        rows = rows[:-1]
    if not rows:
        raise ValueError("it holds no matrix; write one row of byte counts for each sender")
    while len(rows[0].cells) > len(rows) and not any(row.cells[0] for row in rows):
        rows = [_Row(row.line, row.cells[1:]) for row in rows]
    if _TOTAL.fullmatch(rows[-1].cells[0]) and len(rows) > 1:
        rows = rows[:-1]
    for column, cell in enumerate(rows[0].cells):
        if column and _TOTAL.fullmatch(cell):
            return [_Row(row.line, row.cells[:column] + row.cells[column + 1 :]) for row in rows]
    return rows


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(first + n) for n in range(len(cells))] for first in (0, 1))


def _labels(rows: list[_Row]) -> tuple[bool, bool]:
    """Says whether the first row holds labels, and whether the first column does."""
    top, side = list(rows[0].cells), [row.cells[0] for row in rows]
    while len(top) > len(rows) and not top[-1]:
        top.pop()
    header = len(top) > 1 and all(map(_is_word, top[1:]))
    margin = len(side) > 1 and all(map(_is_word, side[1:]))
    if len(rows) > 2 and top[1:] == side[1:] and len(set(top[1:])) == len(rows) - 1:
        # Numbers as labels. A symmetric matrix with an empty diagonal starts the same way.
        diagonal_is_empty = not any("".join(row.cells[n : n + 1]) for n, row in enumerate(rows))
        if _is_word(top[0]) or (not top[0] and (_counts_up(top[1:]) or not diagonal_is_empty)):
            return True, True
    if header and not margin and len(top) == len(rows):
        margin = _counts_up(side[1:])
    if not header and not margin:
        header = len(top) == len(rows) - 1 and _counts_up(top)
        margin = len(top) == len(rows) + 1 and _counts_up(side)
    return header or (margin and len(top) == len(rows) and _counts_up(top[1:])), margin


def _without_remarks(rows: list[_Row]) -> list[_Row]:
    """Drops the columns to the right of a labelled square, if they hold no number."""
    if any(_NUMERIC.match(cell) for row in rows for cell in row.cells[len(rows) :]):
        return rows
    return [_Row(row.line, row.cells[: len(rows)]) for row in rows]


def _matrix(rows: list[_Row], delimiter: str, unit: str) -> Demand:
    if _PAIR_LIST.fullmatch(",".join(rows[0].cells).lower()):
        raise ValueError(
            f"line {rows[0].line} heads a list of pairs; "
            "write a matrix, with a row for each sender and a column for each receiver"
        )
    header, margin = _labels(rows)
    _log.debug(
        "delimiter %r, unit %r, header row: %s, label column: %s", delimiter, unit, header, margin
    )
    if header and margin:
        rows = _without_remarks(rows)
    body = rows[header:]
    size = len(body)
    if not 2 <= size <= MAX_PORTS:
        raise ValueError(f"a matrix needs 2 to {MAX_PORTS:,} rows of numbers, and it has {size}")
    matrix = np.zeros((size, size), dtype=np.int64)
    for sender, row in enumerate(body):
        cells = row.cells[margin:]
        if len(cells) < size or any(cells[size:]):
            raise ValueError(
                f"line {row.line} has {len(cells)} values, but there are {size} rows; "
                "the matrix must be square, with a row and a column for each port"
            )
        for receiver, cell in enumerate(cells[:size]):
            try:
                matrix[sender, receiver] = _bytes(cell, delimiter, unit)
            except ValueError as error:
                where = f"line {row.line}, column {receiver + margin + 1}"
                raise ValueError(f"{where}: {error}") from None
    senders = [row.cells[0] for row in body] if margin else []
    receivers = [cell for cell in rows[0].cells if cell][-size:] if header else []
    if header and len(receivers) < size:
        raise ValueError(
            f"line {rows[0].line} names {len(receivers)} columns of {size}; "
            "if it is a title, start it with #"
        )
    if unit:
        receivers = [re.sub(r" ?[(\[]\w+[)\]]$", "", name) for name in receivers]
    if header and margin:
        matrix = matrix[:, _column_order(senders, receivers, rows[0].line)]
    return Demand(senders or receivers or [str(port) for port in range(size)], matrix)


def _column_order(senders: list[str], receivers: list[str], line: int) -> list[int]:
    """Returns the columns in the order of the rows, if both have the same names."""
    rows, columns = ([name.casefold() for name in names] for names in (senders, receivers))
    for names in (rows, columns):
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"line {line}: the label {repeated[0]} is used twice")
    if set(rows).isdisjoint(columns):
        return list(range(len(rows)))
    if missing := [name for name in rows if name not in columns]:
        raise ValueError(
            f"line {line}: {missing[0]} has a row but no column; use the same labels for both"
        )
    return [columns.index(name) for name in rows]


def _bytes(cell: str, delimiter: str, unit: str) -> int:
    if cell in _NOTHING:
        return 0
    # Bytes have no decimals, and a file of commas has no decimal commas.
    groups = delimiter == "," or (delimiter != ";" and not unit)
    if groups and re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        cell = cell.replace(",", "")
    # Semicolons go with decimal commas, and then a point marks thousands.
    if delimiter == ";" and unit and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cell):
        raise ValueError(f"{cell} is ambiguous; write thousands with no separator")
    if cell[-1].isdigit():
        cell += unit
    size = int(cell) if cell.isdecimal() and len(cell) < 20 else parse_bytes(cell)
    if size > _MAX_ENTRY_BYTES:
        raise ValueError(f"{cell} is more than the limit of 1 PiB")
    return size
