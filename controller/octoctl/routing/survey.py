"""What the paths between two NICs are like: their round trips and the rates of their links.

The controller tells a QP this when it connects it, and the QP sets its timers and its spray by it.
"""

import random
from collections.abc import Iterable
from functools import cache
from operator import itemgetter
from typing import NamedTuple

from octoctl.model.fabric import Fabric, Wire, path_round_trip_ps
from octoctl.model.paths import ev_value

# Where paths differ, a QP draws its EVs from at most this many in each plane.
MAX_SURVEYED_PATHS = 256
_ENDS = itemgetter(0, -1)


class PathCost(NamedTuple):
    """One path: its round trip with empty queues, and the rate of each link from the sender on."""

    round_trip_ps: int
    rates_bps: tuple[int, ...]


class Survey(NamedTuple):
    """The costs of the paths between two NICs.

    `by_ev` is empty where the paths are all alike, and `costs` then has one that stands for them
    all. Otherwise `costs` has the distinct values of `by_ev`.
    """

    costs: tuple[PathCost, ...]
    by_ev: tuple[tuple[int, PathCost], ...] = ()

    @property
    def round_trip_ps(self) -> int:
        return max(cost.round_trip_ps for cost in self.costs)


def survey_paths(fabric: Fabric, src: str, dst: str, frame_bytes: int) -> Survey:
    paths = fabric.paths(src, dst)
    if fabric.has_even_trunks:
        longest = list(fabric.longest_paths(src, dst))
        ends = {(a.rate_bps, a.delay_ps, b.rate_bps, b.delay_ps) for a, b in map(_ENDS, longest)}
        if len(ends) == 1:
            # The paths can differ in length only, and the longest stands for them.
            path = max(longest, key=len)
            return _even(_cost(path, frame_bytes))
    by_ev = tuple(
        (
            ev_value(plane, path),
            _cost(fabric.trace(src, plane, paths.usids(plane, path)), frame_bytes),
        )
        for plane, count in enumerate(paths.counts)
        for path in _surveyed(count)
    )
    costs = tuple(dict.fromkeys(cost for _, cost in by_ev))
    return _even(costs[0]) if len(costs) == 1 else Survey(costs, by_ev)


@cache
def _even(cost: PathCost) -> Survey:
    """A large fabric has very many pairs of NICs, and they share these few objects."""
    return Survey((cost,))


def _surveyed(count: int) -> Iterable[int]:
    if count <= MAX_SURVEYED_PATHS:
        return range(count)
    return random.Random(count).sample(range(count), MAX_SURVEYED_PATHS)


def _cost(wires: Iterable[Wire], frame_bytes: int) -> PathCost:
    path = list(wires)
    return PathCost(path_round_trip_ps(path, frame_bytes), tuple(wire.rate_bps for wire in path))
