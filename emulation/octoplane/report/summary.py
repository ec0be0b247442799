"""The short account of a run that the terminal shows."""

from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from octoplane.scenario.quantities import format_bytes

_MOST_ROWS = 12


def table(*headings: str, left: int = 1) -> Table:
    """The first `left` columns are words, and the rest numbers."""
    made = Table(box=None, header_style="bold", padding=(0, 1))
    for position, heading in enumerate(headings):
        made.add_column(heading, justify="left" if position < left else "right")
    return made


def print_summary(console: Console, result: dict[str, Any]) -> None:
    console.print(_flows(result["flows"]), "")
    if result["faults"]:
        console.print(_faults(result["faults"]), "")
    counters = result["counters"]
    console.print(
        "{data_packets:,} data packets, {retransmits:,} sent again, {out_of_order:,} out of order, "
        "{ecn_marked:,} ECN-marked, {trimmed:,} trimmed".format_map(counters)
    )
    fidelity = result["fidelity"]
    if not fidelity["ok"]:
        console.print(
            f"Warning: this machine fell behind (by up to {fidelity['worst_late_us']} µs; "
            f"{counters['host_drops']} host drops), so do not trust the timings. "
            f"Try --slowdown {fidelity['suggested_slowdown']}.",
            style="yellow",
        )
    failed = [flow for flow in result["flows"] if not flow["verified"]]
    for flow in failed[:_MOST_ROWS]:
        console.print(f"FAILED {flow['src']} → {flow['dst']}: {flow['error']}", style="bold red")
    if not failed:
        trusted = ", fidelity ok" if fidelity["ok"] and result["slowdown"] else ""
        console.print(
            f"Every byte verified after {result['finish_us']:,.1f} µs of fabric time "
            f"({result['wall_s']:.1f} s here{trusted}).",
            style="bold green",
        )


def _flows(flows: list[dict[str, Any]]) -> Table:
    rows = table("Flow", "Size", "Finish", "Goodput", "")
    shown = flows
    if len(flows) > _MOST_ROWS:
        shown = sorted(flows, key=lambda flow: flow["goodput_gbps"])[:_MOST_ROWS]
        rows.caption = f"the slowest {_MOST_ROWS} of {len(flows):,} flows"
    for flow in shown:
        rows.add_row(
            f"{flow['src']} → {flow['dst']}",
            format_bytes(flow["bytes"]),
            _time(flow["finish_us"]),
            f"{flow['goodput_gbps']:.1f} Gb/s",
            Text("verified", "green") if flow["verified"] else Text("FAILED", "red"),
        )
    return rows


def _faults(faults: list[dict[str, Any]]) -> Table:
    rows = table("Fault", "Where", "At", "Lost", "Bypassed", "Restored", left=2)
    if len(faults) > _MOST_ROWS:
        rows.caption = f"the first {_MOST_ROWS} of {len(faults):,} outages"
    for fault in faults[:_MOST_ROWS]:
        rows.add_row(
            fault["kind"],
            fault["target"],
            _time(fault["at_us"]),
            str(fault["lost_packets"]) if fault["began"] else "too late",
            _time(fault["bypassed_after_us"], "+"),
            _time(fault["restored_after_us"], "+"),
        )
    return rows


def _time(microseconds: float | None, sign: str = "") -> str:
    return "-" if microseconds is None else f"{sign}{microseconds:,.1f} µs"
