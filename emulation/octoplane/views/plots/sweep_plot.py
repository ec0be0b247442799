"""Plots an optical study: time, energy and tokens per joule, along each axis of its sweep."""

from pathlib import Path

from octoctl.fabrics.optical.sizing_sweep import Figures
from octoplane.views.plots.figure import new_figure, save_figure

_MEASURES = {
    "iteration_ms": "Iteration time (ms)",
    "energy_kj": "Energy of an iteration (kJ)",
    "tokens_per_joule": "Tokens per joule",
}
# Lines often coincide, so each has a dash and a marker of its own.
_STYLES = ("s--", "^-.", "o-", "x:", "v--", "+:")


def plot_sweep(figures: Figures, path: Path) -> None:
    from matplotlib.ticker import NullLocator

    figure = new_figure(13, 7.5)
    sweeps = (
        ("by_reconfig", "reconfig_us", "Reconfiguration time (µs)", "gpu_gbytes_per_s", "GB/s"),
        ("by_bandwidth", "gpu_gbytes_per_s", "GPU bandwidth (GB/s)", "reconfig_us", "µs"),
    )
    for panels, (name, x, label, held, unit) in zip(figure.subplots(2, 3), sweeps, strict=True):
        # A logarithmic axis has no place for an instant switch.
        rows = [row for row in figures[name] if row[x]]
        for axes, (y, title) in zip(panels, _MEASURES.items(), strict=True):
            for entry, style in zip(figures["fabrics"], _STYLES, strict=True):
                own = [row for row in rows if row["fabric"] == entry["fabric"]]
                points = [row[x] for row in own], [row[y] for row in own]
                axes.plot(*points, style, label=entry["fabric"], markersize=5, fillstyle="none")
            axes.set(xscale="log", title=title, xlabel=f"{label}, at {figures[held]:,g} {unit}")
            ticks = sorted({row[x] for row in rows})
            axes.set_xticks(ticks, [f"{tick:,.7g}" for tick in ticks], size=8)
            axes.xaxis.set_minor_locator(NullLocator())
            axes.grid(alpha=0.3)
    heading = f"{figures['model']} on {figures['gpus']:,} GPUs: modelled, not measured"
    caveat = "" if figures["ocs_bcube"]["buildable"] else ". This OCSBCube passes the port limit"
    figure.suptitle(heading + caveat)
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=len(_STYLES), frameon=False)
    save_figure(figure, path)
