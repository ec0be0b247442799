"""The subcommands of `octoplane size`: one module for each family, with its `COMMANDS`.

Each works out its figures from the rules that the family's builder uses, without building
anything, and hands them to `show`.
"""

import json
from collections.abc import Mapping

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")


def show(figures: Mapping[str, object], as_json: bool) -> None:
    """Prints the figures as JSON or as text.

    In text, plain values come first. A list of mappings follows as a table with one row for each,
    and a mapping as a section of its own.
    """
    if as_json:
        click.echo(json.dumps(figures, indent=2))
    else:
        click.echo("\n".join(_lines(figures)).strip("\n"))


def _lines(figures: Mapping[str, object]) -> list[str]:
    plain: list[list[str]] = []
    sections: list[str] = []
    for key, value in figures.items():
        if isinstance(value, Mapping):
            body = _lines(value)
        elif isinstance(value, list) and value and isinstance(value[0], Mapping):
            columns = list(dict.fromkeys(column for row in value for column in row))
            cells = [[_cell(row.get(column)) for column in columns] for row in value]
            body = _aligned([columns, *cells])
        else:
            plain.append([key, _cell(value)])
            continue
        sections += ["", f"{key}:", *(f"  {line}".rstrip() for line in body)]
    return _aligned(plain) + sections


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 0.01 else f"{value:,.4f}".rstrip("0").rstrip(".")
    if isinstance(value, list | tuple):
        return " ".join(map(_cell, value))
    return str(value)
