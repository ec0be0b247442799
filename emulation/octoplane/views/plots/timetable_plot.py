"""Plots a timetable: a row for each sender, and a bar for each circuit."""

from pathlib import Path

from octoctl.model.text import printable
from octoplane.records.timetable import Timetable
from octoplane.views.plots.figure import new_figure, save_figure

_MAX_LABELLED = 32


def plot_timetable(timetable: Timetable, path: Path, demand: Path) -> None:
    """Saves the plot at `path`. `demand` is the file that the timetable was made from."""
    from matplotlib import colormaps
    from matplotlib.collections import PolyCollection

    names, slots = list(map(printable, timetable.ports)), timetable.slots
    figure = new_figure(10, min(10, 2 + 0.3 * len(names)))
    axes = figure.subplots()
    span_us = max(timetable.finish_us or 0, timetable.bound_us) or 1
    palette, boxes, colours = colormaps["Set3"], [], []

    def box(left: float, right: float, low: float, high: float) -> None:
        boxes.append([(left, low), (right, low), (right, high), (left, high)])

    for slot in slots:
        start = slot.start_us
        box(start - timetable.reconfig_us, start, -0.5, len(names) - 0.5)
        colours.append((0.35, 0.35, 0.35, 1.0))
        for (src, dst), busy in zip(slot.circuits, slot.busy_us, strict=True):
            box(start, start + busy, src - 0.4, src + 0.4)
            colours.append(palette(dst % palette.N))
            if len(names) <= _MAX_LABELLED and busy > 0.01 * span_us * len(names[dst]):
                axes.text(start + busy / 2, src, names[dst], ha="center", va="center", size=8)
    axes.add_collection(PolyCollection(boxes, facecolors=colours, linewidths=0))
    for name, at, style in (
        ("bound", timetable.bound_us, ":"),
        ("finish", timetable.finish_us, "-"),
    ):
        if at is not None:
            axes.axvline(at, color="crimson", linestyle=style, label=f"{name} {at:,.1f} µs")
    if len(names) <= _MAX_LABELLED:
        axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(0, 1.02 * span_us), ylim=(len(names) - 0.5, -0.5), xlabel="µs", ylabel="Sender")
    axes.set_title(f"{timetable.algorithm}, modelled: bars name receivers, grey is dark")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    save_figure(figure, path, [demand])
