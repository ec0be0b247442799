"""A result's tables, in words, for the terminal and the report alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from octoplane.scenario.quantities import format_bytes
from octoplane.views.report.headlines import outcome_text

Row = dict[str, Any]

VERIFIED = "verified"
FAILED = "FAILED"


@dataclass(frozen=True)
class ResultTable:
    """The first `left` columns are words, and the rest numbers."""

    title: str
    headings: Sequence[str]
    left: int
    rows: list[list[str]]
    caption: str | None


def sheets(result: Row, most_rows: int) -> Iterator[ResultTable]:
    for key, (title, left, cells) in _LAYOUTS.items():
        found = result.get(key) or []
        rows, which = [found] if isinstance(found, dict) else found, "first"
        caption = None
        if len(rows) > most_rows:
            if key == "flows":
                rows, which = sorted(rows, key=lambda flow: flow["goodput_gbps"]), "slowest"
            caption = f"the {which} {most_rows} of {len(rows):,} {title.lower()}"
        if shown := [cells(row) for row in rows[:most_rows]]:
            yield ResultTable(
                title, list(shown[0]), left, [[*row.values()] for row in shown], caption
            )


def _flow(flow: Row) -> dict[str, str]:
    return {
        "Flow": f"{flow['src']} → {flow['dst']}",
        "Size": format_bytes(flow["bytes"]),
        "Finish": _time(flow["finish_us"]),
        "Goodput": _rate(_figure(flow, "goodput_gbps")),
        "": _outcome(flow),
    }


def _collective(row: Row) -> dict[str, str]:
    return {
        "Collective": row["kind"],
        "Ranks": f"{row['ranks']:,}",
        "Size": format_bytes(row["bytes"]),
        "Time": _time(_figure(row, "time_us")),
        "algbw": _rate(_figure(row, "algbw_gbps")),
        "busbw": _rate(_figure(row, "busbw_gbps")),
        "": _outcome(row),
    }


def _training(row: Row) -> dict[str, str]:
    steps, planned = row["steps"], row.get("planned_steps", row["steps"])
    return {
        "Model": str(row["model"]),
        "GPUs": f"{row['gpus']:,}",
        "Steps": f"{steps:,}" if steps == planned else f"{steps:,} of {planned:,}",
        "Median step": _time(_figure(row, "median_us")),
        "Worst step": _time(_figure(row, "worst_us")),
        "GPU time lost": _time(row["gpu_time_lost_us"]),
        "": _outcome(row),
    }


def _moe(row: Row) -> dict[str, str]:
    return {
        "MoE ranks": f"{row['ranks']:,}",
        "Rounds": f"{row['rounds']:,}",
        "Imbalance": f"{row['imbalance']:.2f}",
        "Worst dispatch": _time(max(_figure(row, "dispatch_us") or (), default=None)),
        "Worst combine": _time(max(_figure(row, "combine_us") or (), default=None)),
        "": _outcome(row),
    }


def _rail(row: Row) -> dict[str, str]:
    routes = ("nvlink", "rail_local", "cross_rail", "pxn", "spine")
    titles = ("NVLink", "Rail-local", "Cross-rail", "By PXN", "On spines")
    return {t: format_bytes(row[f"{route}_bytes"]) for route, t in zip(routes, titles, strict=True)}


def _fault(fault: Row) -> dict[str, str]:
    return {
        "Fault": fault["kind"],
        "Where": fault["target"],
        "At": _time(fault["at_us"]),
        "Lost": str(fault["lost_packets"]) if fault["began"] else "too late",
        "Outcome": outcome_text(fault),
        "Restored": _time(fault["restored_after_us"], "+"),
    }


def _finding(row: Row) -> dict[str, str]:
    return {
        "Diagnosis": row.get("switch") or " - ".join(row["link"]),
        "Loss": f"{row['loss']:.1%}",
        "Found": _time(row["at_us"]),
        "Cleared": _time(row["cleared_us"]),
    }


def _figure(row: Row, key: str) -> Any:
    """What failed has no time or rate to show."""
    return row[key] if row["verified"] else None


def _outcome(row: Row) -> str:
    return VERIFIED if row["verified"] else FAILED


def _time(microseconds: float | None, sign: str = "") -> str:
    return "-" if microseconds is None else f"{sign}{microseconds:,.1f} µs"


def _rate(gbps: float | None) -> str:
    return "-" if gbps is None else f"{gbps:.1f} Gb/s"


# By key of the result: the title, the number of columns of words, and a row's cells.
_LAYOUTS: dict[str, tuple[str, int, Callable[[Row], dict[str, str]]]] = {
    "flows": ("Flows", 1, _flow),
    "collectives": ("Collectives", 1, _collective),
    "training": ("Training jobs", 1, _training),
    "moe": ("Expert layers", 0, _moe),
    "rail": ("Payload by route", 0, _rail),
    "optical": ("Circuits", 1, lambda row: {"Circuits": row["summary"]}),
    "faults": ("Outages", 2, _fault),
    "diagnosis": ("Findings", 1, _finding),
}
