"""Latency and bandwidth between two NICs of a healthy fabric."""

from typing import TYPE_CHECKING

from octoplane.studies.paper.experiment import Experiment, Outcomes, Row, near, plot_bars
from octoplane.studies.paper.trial import Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLACES = ("T0-local", "cross-T1")
_PUBLISHED_US = (5.09, 6.54)
_PUBLISHED_GBPS = (770, 770)


def _latencies_us(outcomes: Outcomes) -> list[float]:
    flows = outcomes["latency"].result.flows
    return [(flow.finish_us - flow.start_us) / 2 for flow in flows if flow.finish_us is not None]


def _bandwidths_gbps(outcomes: Outcomes) -> list[float]:
    return [outcomes[place].goodput_gbps(100, 400) for place in _PLACES]


def _rows(outcomes: Outcomes) -> list[Row]:
    latencies, rates = _latencies_us(outcomes), _bandwidths_gbps(outcomes)
    return [
        Row(
            "Latency of a 2-byte write",
            "5.09 µs T0-local, 6.54 µs cross-T1",
            "{:.2f} µs T0-local, {:.2f} µs cross-T1".format(*latencies),
            "both within 10%",
            all(map(near, latencies, _PUBLISHED_US)),
            "Ours is half the time to the ACK, over links of 1 µs. Hosts, PCIe, NICs and switch "
            "pipelines take no time here.",
        ),
        Row(
            "Bandwidth, 4 QPs",
            "About 770 Gb/s, T0-local and cross-T1",
            "{:.0f} Gb/s T0-local, {:.0f} Gb/s cross-T1".format(*rates),
            "both within 10%",
            all(map(near, rates, _PUBLISHED_GBPS)),
            "Both are set by the headers on 4 KiB packets. Ours are long writes, not 32 KB ones; "
            "a message costs our NIC nothing.",
        ),
    ]


def _plot(figure: "Figure", outcomes: Outcomes) -> None:
    left, right = figure.subplots(1, 2)
    plot_bars(left, _PLACES, {"published": _PUBLISHED_US, "ours": _latencies_us(outcomes)})
    plot_bars(right, _PLACES, {"published": _PUBLISHED_GBPS, "ours": _bandwidths_gbps(outcomes)})
    left.set(ylabel="half round trip, µs")
    right.set(ylabel="goodput, Gb/s")
    figure.legend(*left.get_legend_handles_labels(), loc="outside right upper")


EXPERIMENTS = (
    Experiment(
        "two-nics",
        "Latency and bandwidth",
        {
            "latency": Trial("latency"),
            "T0-local": Trial("bandwidth-local"),
            "cross-T1": Trial("bandwidth-cross"),
        },
        _rows,
        _plot,
    ),
)
