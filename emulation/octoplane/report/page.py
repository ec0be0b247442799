"""`report.html`: one file that needs no network."""

import io
from itertools import pairwise
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from octoplane.runtime.event_log import Event, read_events


def render_report(result: dict[str, Any], directory: Path) -> str:
    samples = [event for event in read_events(directory) if event["event"] == "sample"]
    templates = Environment(loader=PackageLoader(__package__ or ""), autoescape=True)
    return templates.get_template("report.html").render(
        result=result, chart=_chart(result, samples)
    )


def _chart(result: dict[str, Any], samples: list[Event]) -> str:
    planes = len(result["plane_bytes"])
    samples = [{"t_us": 0, "plane_bytes": [0] * planes}, *samples]
    steps = [(a, b) for a, b in pairwise(samples) if b["t_us"] > a["t_us"]]
    figure = Figure(figsize=(10, 1 + 0.7 * planes))
    rows = figure.subplots(planes, 1, sharex=True, sharey=True, squeeze=False)[:, 0]
    for plane, axes in enumerate(rows):
        gbps = [
            (b["plane_bytes"][plane] - a["plane_bytes"][plane]) * 8e-3 / (b["t_us"] - a["t_us"])
            for a, b in steps
        ]
        axes.stairs(gbps, [0, *(b["t_us"] for _, b in steps)], fill=True)
        axes.set_ylabel(f"plane {plane}", rotation=0, ha="right")
        for fault in result["faults"][:100]:
            if fault["began"]:
                axes.axvline(fault["at_us"], color="#d55e00", linewidth=1)
    rows[0].set_title("Goodput per plane (Gb/s); lines mark faults")
    rows[-1].set_xlabel("fabric time (µs)")
    svg = io.StringIO()
    figure.savefig(svg, format="svg")
    return svg.getvalue()[svg.getvalue().index("<svg") :]
