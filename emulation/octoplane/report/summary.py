"""The short account of a run that the terminal shows."""

from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from octoplane.report.sheets import FAILED, VERIFIED, fidelity_warning, sheets

_MOST_ROWS = 12
_STYLES = {VERIFIED: "green", FAILED: "red"}


def table(*headings: str, left: int = 1) -> Table:
    """The first `left` columns are words, and the rest numbers."""
    made = Table(box=None, header_style="bold", padding=(0, 1))
    for position, heading in enumerate(headings):
        made.add_column(heading, justify="left" if position < left else "right")
    return made


def print_summary(console: Console, result: dict[str, Any]) -> None:
    for sheet in sheets(result, _MOST_ROWS):
        rows = table(*sheet.headings, left=sheet.left)
        rows.caption = sheet.caption
        for row in sheet.rows:
            rows.add_row(*(Text(cell, _STYLES.get(cell, "")) for cell in row))
        console.print(rows, "")
    counters = result["counters"]
    console.print(
        "{data_packets:,} data packets, {retransmits:,} sent again, {out_of_order:,} out of order, "
        "{ecn_marked:,} ECN-marked, {trimmed:,} trimmed".format_map(counters)
    )
    if warning := fidelity_warning(result):
        console.print(warning, style="yellow")
    failed = [flow for flow in result["flows"] if not flow["verified"]]
    for flow in failed[:_MOST_ROWS]:
        console.print(f"FAILED {flow['src']} → {flow['dst']}: {flow['error']}", style="bold red")
    if not failed:
        trusted = ", fidelity ok" if not warning and result["slowdown"] else ""
        finish_us = result["finish_us"] or 0
        console.print(
            f"Every byte verified after {finish_us:,.1f} µs of fabric time "
            f"({result['wall_s']:.1f} s here{trusted}).",
            style="bold green",
        )
