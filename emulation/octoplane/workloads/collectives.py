"""The four collectives, with sizes and bandwidths as nccl-tests counts them."""

from collections.abc import Sequence
from typing import Any

from octoctl.model.units import microseconds
from octoplane.workloads.exchange import Exchange, all_to_all, split
from octoplane.workloads.phases import Operation, Phase, Phased
from octoplane.workloads.ring import Ring


def bus_factor(kind: str, ranks: int) -> float:
    """The share of `size` that each rank sends."""
    return (2 if kind == "all_reduce" else 1) * (ranks - 1) / ranks


def operation(kind: str, ranks: Sequence[int], size: int) -> Operation:
    if kind == "all_to_all":
        return Exchange(all_to_all(ranks, split(size, len(ranks))))
    return Ring(ranks, size, reduce=kind != "all_gather", gather=kind != "reduce_scatter")


class Collective(Phased):
    def __init__(
        self, kind: str, ranks: Sequence[int], size: int, *, at_ps: int = 0, iterations: int = 1
    ) -> None:
        super().__init__([Phase([operation(kind, ranks, size)])] * iterations, at_ps)
        self._kind = kind
        self._ranks = len(ranks)
        self._size = size

    def report(self) -> dict[str, list[dict[str, Any]]]:
        row: dict[str, Any] = {
            "kind": self._kind,
            "ranks": self._ranks,
            "bytes": self._size,
            "iterations": len(self.phases),
            "start_us": microseconds(self.at_ps),
            **dict.fromkeys(("finish_us", "time_us", "algbw_gbps", "busbw_gbps")),
            "verified": self.verified,
            "error": self.mesh.cause_of_failure(),
        }
        if self.verified:
            time_ps = sum(span.length_ps for span in self.spans) // len(self.spans)
            algbw_gbps = self._size * 8000 / time_ps
            row["finish_us"] = microseconds(self.spans[-1].finish_ps)
            row["time_us"] = microseconds(time_ps)
            row["algbw_gbps"] = round(algbw_gbps, 3)
            row["busbw_gbps"] = round(algbw_gbps * bus_factor(self._kind, self._ranks), 3)
        return {"collectives": [row]}
