"""The columns of perftest and nccl-tests, for the parsers that read those tools."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

RULE: Final = "-" * 87
LATENCY_HEADING: Final = (
    " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]"
    "    t_stdev[usec]   99% percentile[usec]   99.9% percentile[usec]"
)
_LATENCY_WIDTHS: Final = (14, 12, 18, 14, 15, 22, 0)
_NCCL_WIDTHS: Final = (12, 13, 9, 7, 7, 8, 7, 7, 6, 8, 7, 7, 6)


def perftest_header(test: str, facts: Mapping[str, Any], heading: str) -> Iterator[str]:
    yield RULE
    yield f"{'':20}RDMA_Write {test} Test"
    yield from (f" {name:16}: {value}" for name, value in facts.items())
    yield RULE
    yield heading


def bandwidth_heading(gigabits: bool) -> str:
    unit = "Gb/sec" if gigabits else "MiB/sec"
    return f" #bytes     #iterations    BW peak[{unit}]    BW average[{unit}]   MsgRate[Mpps]"


def bandwidth_row(size: int, iterations: int, peak: float, average: float, gigabits: bool) -> str:
    """`peak` and `average` are messages a second."""
    each = size * 8 / 1e9 if gigabits else size / 2**20
    width = 18 if gigabits else 19
    rates = f"{peak * each:<{width}.2f} {average * each:<{width + 2}.2f} {average / 1e6:.6f}"
    return f" {size:<10} {iterations:<14} {rates}"


def latency_row(size: int, samples_us: NDArray[Any]) -> str:
    least, typical, p99, p999, most = np.percentile(samples_us, (0, 50, 99, 99.9, 100))
    values = (least, most, typical, samples_us.mean(), samples_us.std(), p99, p999)
    cells = (f"{value:<{width}.2f}" for value, width in zip(values, _LATENCY_WIDTHS, strict=True))
    return f" {size:<6} {len(samples_us):<14} {' '.join(cells)}"


def nccl_header(ranks: Sequence[int], facts: Mapping[str, Any]) -> Iterator[str]:
    yield from (f"# {name}: {value}" for name, value in facts.items())
    yield "# The fabric sees no difference in place, so both groups show one measurement."
    yield "#"
    yield "# Using devices"
    yield from (f"#  Rank {rank:2} on nic{nic}" for rank, nic in enumerate(ranks))
    yield "#"
    yield f"#{'out-of-place':>74}{'in-place':>31}"
    group, units = ("time", "algbw", "busbw", "#wrong"), ("(us)", "(GB/s)", "(GB/s)", "")
    yield "#" + _nccl_line("size", "count", "type", "redop", "root", *group, *group)[1:]
    yield "#" + _nccl_line("(B)", "(elements)", "", "", "", *units, *units)[1:].rstrip()


def nccl_row(row: Mapping[str, Any], count: int) -> str:
    """`row` is from the `collectives` of a result that was verified."""
    operator = "sum" if "reduce" in row["kind"] else "none"
    bandwidths = (f"{row[key] / 8:.2f}" for key in ("algbw_gbps", "busbw_gbps"))
    group = (f"{row['time_us']:.2f}", *bandwidths, 0)
    return _nccl_line(row["bytes"], count, "uint32", operator, -1, *group, *group)


def nccl_footer(bus_gbps: float) -> Iterator[str]:
    yield "# Out of bounds values : 0 OK"
    yield f"# Avg bus bandwidth    : {bus_gbps / 8:g}"
    yield "#"


def _nccl_line(*cells: object) -> str:
    return " ".join(f"{cell:>{width}}" for cell, width in zip(cells, _NCCL_WIDTHS, strict=True))
