"""The few figures by which runs are compared."""

from collections.abc import Callable
from statistics import median
from typing import Final, NamedTuple

from octoplane.runtime.result import Result
from octoplane.views.report.headlines import failed_flows


class Metric(NamedTuple):
    """`read` gives None where a run has no such figure."""

    name: str
    title: str
    read: Callable[[Result], float | None]


def _over(
    combine: Callable[[list[float]], float], rows: str, key: str
) -> Callable[[Result], float | None]:
    def read(result: Result) -> float | None:
        values = [row[key] for row in result.get(rows, ()) if row[key] is not None]
        return combine(values) if values else None

    return read


def _of_jobs(
    combine: Callable[[list[float]], float], rows: str, key: str
) -> Callable[[Result], float | None]:
    """If a job failed there is no figure, since that of the others would pass for the run's."""
    read = _over(combine, rows, key)
    return lambda r: read(r) if all(row["verified"] for row in r.get(rows, ())) else None


def _faults(result: Result, outcome: str) -> list[Result]:
    return [fault for fault in result["faults"] if fault.get("outcome") == outcome]


def _longest(outcome: str, key: str) -> Callable[[Result], float | None]:
    read = _over(max, "faults", key)
    return lambda result: read({"faults": _faults(result, outcome)})


def _counter(name: str) -> Callable[[Result], float | None]:
    return lambda result: result["counters"].get(name)


METRICS: Final = (
    Metric("finish_us", "Finish (µs)", lambda r: r["finish_us"] if r["ok"] else None),
    Metric("slowest_gbps", "Slowest flow (Gb/s)", _over(min, "flows", "goodput_gbps")),
    Metric("median_gbps", "Median flow (Gb/s)", _over(median, "flows", "goodput_gbps")),
    Metric("busbw_gbps", "Bus bandwidth (Gb/s)", _of_jobs(min, "collectives", "busbw_gbps")),
    Metric("step_median_us", "Median step (µs)", _of_jobs(max, "training", "median_us")),
    Metric("step_p99_us", "p99 step (µs)", _of_jobs(max, "training", "p99_us")),
    Metric("step_worst_us", "Worst step (µs)", _of_jobs(max, "training", "worst_us")),
    Metric("gpu_time_lost_us", "GPU time lost (µs)", _of_jobs(sum, "training", "gpu_time_lost_us")),
    Metric("retransmits", "Packets sent again", _counter("retransmits")),
    Metric("timeouts", "Timeouts", _counter("timeouts")),
    Metric("ecn_marked", "ECN-marked", _counter("ecn_marked")),
    Metric("trimmed", "Trimmed", _counter("trimmed")),
    Metric("queue_drops", "Queue drops", _counter("queue_drops")),
    Metric("lost_packets", "Lost to faults", _over(sum, "faults", "lost_packets")),
    Metric("bypass_us", "Slowest bypass (µs)", _longest("bypassed", "bypassed_after_us")),
    Metric("stall_us", "Longest stall (µs)", _longest("stalled", "stalled_for_us")),
)


def measure(result: Result) -> dict[str, float]:
    values = {metric.name: metric.read(result) for metric in METRICS}
    return {name: value for name, value in values.items() if value is not None}


def first_error(result: Result) -> str | None:
    """Of the failed flows, one that failed by itself says the most."""
    failed = failed_flows(result)
    if not failed:
        return None
    flow = failed[0]
    return f"{flow['src']} → {flow['dst']}: {flow['error']}"


def format_figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:,.1f}"
