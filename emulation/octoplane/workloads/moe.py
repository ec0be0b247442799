"""Mixture-of-experts traffic: tokens go to their experts, and the results come back."""

import random
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from octoctl.model.units import microseconds
from octoplane.workloads.exchange import Exchange, all_to_all
from octoplane.workloads.phases import Phase, Phased


def expert_shares(size: int, experts: int, skew: float, rng: random.Random) -> list[int]:
    """Zipf's law: the expert in place k draws tokens in proportion to k to the power -skew."""
    weights = [place**-skew for place in rng.sample(range(1, experts + 1), experts)]
    marks = list(accumulate(weights, initial=0.0))
    return [b - a for a, b in pairwise(round(size * mark / marks[-1]) for mark in marks)]


class Moe(Phased):
    """`rounds` gives, for each, the bytes that every rank sends to each expert."""

    def __init__(
        self, ranks: Sequence[int], rounds: Sequence[Sequence[int]], compute_ps: int, at_ps: int
    ) -> None:
        phases: list[Phase] = []
        for shares in rounds:
            dispatch = {pair: size for pair, size in all_to_all(ranks, shares).items() if size}
            combine = {(dst, src): size for (src, dst), size in dispatch.items()}
            for demand in (dispatch, combine):
                phases.append(Phase([Exchange(demand)], "ep", compute_ps if phases else 0))
        super().__init__(phases, at_ps)
        self._ranks = len(ranks)
        self._rounds = rounds

    def report(self) -> dict[str, list[dict[str, Any]]]:
        times_us = [microseconds(span.length_ps) for span in self.spans]
        hottest = max(max(shares) / sum(shares) for shares in self._rounds)
        row = {
            "ranks": self._ranks,
            "bytes": sum(self._rounds[0]),
            "rounds": len(self._rounds),
            "imbalance": round(hottest * self._ranks, 3),
            "dispatch_us": times_us[0::2],
            "combine_us": times_us[1::2],
            "verified": self.verified,
            "error": self.mesh.cause_of_failure(),
        }
        return {"moe": [row]}
