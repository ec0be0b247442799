"""A comparison's `report.html`: one file that needs no network."""

import io
from collections.abc import Sequence
from typing import Final

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from octoplane.records.event_log import read_events
from octoplane.records.events import Retransmit, Sample
from octoplane.studies.compare import Outcome, remarks, table_rows
from octoplane.views.web.document import fill

# Okabe and Ito's colours, which stay apart under colour blindness.
_COLOURS: Final = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_DASHES: Final = ("-", "--", ":", "-.")
_MAX_STEPS: Final = 120
_MAX_FAULTS: Final = 50


def render_comparison(name: str, outcomes: Sequence[Outcome]) -> str:
    return fill(
        "compare.html",
        "octoplane.studies",
        name=name,
        runs=[(outcome, _style(n)[0]) for n, outcome in enumerate(outcomes)],
        rows=table_rows(outcomes),
        remarks=remarks(outcomes),
        goodput=_goodput_chart(outcomes),
        finishes=_finish_chart(outcomes),
    )


def _goodput_chart(outcomes: Sequence[Outcome]) -> Markup:
    figure, axes = _axes("all NICs' goodput (Gb/s)")
    for position, outcome in enumerate(outcomes):
        placed = {0.0: 0} | {
            event.t_us: sum(event.plane_bytes)
            for event in read_events(outcome.directory, skip=Retransmit)
            if isinstance(event, Sample)
        }
        points = np.array(list(placed.items()))
        stride = -(-len(points) // _MAX_STEPS)
        times_us, totals = np.vstack([points[:-1:stride], points[-1:]]).T
        colour, dashes = _style(position)
        gbps = np.diff(totals) * 8e-3 / np.diff(times_us)
        axes.stairs(gbps, times_us, color=colour, linestyle=dashes, linewidth=1.6, label="run")
    faults = {f.at_us for outcome in outcomes for f in outcome.result.faults if f.began}
    for position, at_us in enumerate(sorted(faults)[:_MAX_FAULTS]):
        label = "_" if position else "fault"
        axes.axvline(at_us, color="#555555", linewidth=1, linestyle=":", label=label)
    return _svg(figure, axes, outcomes)


def _finish_chart(outcomes: Sequence[Outcome]) -> Markup:
    figure, axes = _axes("flows finished (%)")
    for position, outcome in enumerate(outcomes):
        flows = outcome.result.flows
        times_us = [0, *sorted(f.finish_us for f in flows if f.finish_us is not None)]
        shares = 100 * np.arange(len(times_us)) / len(flows)
        colour, dashes = _style(position)
        axes.step(times_us, shares, where="post", color=colour, linestyle=dashes, label="run")
    return _svg(figure, axes, outcomes)


def _style(position: int) -> tuple[str, str]:
    lap, colour = divmod(position, len(_COLOURS))
    return _COLOURS[colour], _DASHES[lap % len(_DASHES)]


def _axes(measured: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    axes = figure.add_subplot(xlabel="fabric time (µs)", ylabel=measured)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e5e5e5")
    axes.set_axisbelow(True)
    return figure, axes


def _svg(figure: Figure, axes: Axes, outcomes: Sequence[Outcome]) -> Markup:
    axes.set_xlim(left=0)
    axes.set_ylim(bottom=0)
    legend = figure.legend(loc="outside upper left", ncols=4, frameon=False)
    # A run's label is set last, since Matplotlib would hide one that starts with `_`.
    for text, outcome in zip(legend.get_texts(), outcomes, strict=False):
        text.set(text=outcome.variant.label, parse_math=False)
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return Markup(svg.getvalue()[svg.getvalue().index("<svg") :])
