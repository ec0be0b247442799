"""Every shortest path through any graph of switches. Paths are counted, never listed.

One breadth-first search for each destination switch counts the paths from every other, and
a path's number then picks a link at each step. Path n from B to A is path n from A to B,
backwards, so that an answer meets the same faults as its request.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from octoctl.model.paths import MAX_PATHS_PER_PLANE


class Hop(NamedTuple):
    """A link seen from one end: who is at the other, and the uSIDs of the two ends."""

    far: str
    far_usid: int
    near_usid: int
    delay_ps: int


class _Reach(NamedTuple):
    """From one switch to a destination. `delay_ps` is that of the slowest shortest path."""

    hops: int
    paths: int
    delay_ps: int


class Mesh:
    """The switches that paths may cross. A builder fills it through `join`."""

    def __init__(self) -> None:
        self._hops: dict[str, list[Hop]] = {}
        self._reach: dict[str, dict[str, _Reach]] = {}

    def __getstate__(self) -> Mapping[str, object]:
        return {**vars(self), "_reach": {}}

    def join(self, a: str, b: str, usids: tuple[int, int], delay_ps: int) -> None:
        self._hops.setdefault(a, []).append(Hop(b, usids[1], usids[0], delay_ps))
        self._hops.setdefault(b, []).append(Hop(a, usids[0], usids[1], delay_ps))

    def hops(self, switch: str) -> Sequence[Hop]:
        return self._hops.get(switch, ())

    def count(self, src: str, dst: str) -> int:
        """How many paths have a number. An EV has room for only so many."""
        reach = self._towards(max(src, dst)).get(min(src, dst))
        return 0 if reach is None else min(reach.paths, MAX_PATHS_PER_PLANE)

    def usids(self, src: str, dst: str, path: int) -> tuple[int, ...]:
        """The switches after `src`. The last path is a slowest one."""
        if src <= dst:
            return tuple(hop.far_usid for hop in self._walk(src, dst, path))
        return tuple(hop.near_usid for hop in reversed(self._walk(dst, src, path)))

    def distance(self, src: str, dst: str) -> int:
        """In links, between switches that a path joins."""
        return self._towards(dst)[src].hops

    def _walk(self, switch: str, dst: str, path: int) -> Sequence[Hop]:
        reach = self._towards(dst)
        rank, walked = _spread(path, reach[switch].paths), []
        while switch != dst:
            nearer = [hop for hop in self._hops[switch] if reach[hop.far].hops < reach[switch].hops]
            for hop in sorted(nearer, key=lambda hop: hop.delay_ps + reach[hop.far].delay_ps):
                if rank < reach[hop.far].paths:
                    break
                rank -= reach[hop.far].paths
            walked.append(hop)
            switch = hop.far
        return walked

    def _towards(self, dst: str) -> dict[str, _Reach]:
        if dst not in self._reach:
            reach, queue = {dst: _Reach(0, 1, 0)}, [dst]
            for switch in queue:
                hops, paths, delay_ps = reach[switch]
                for hop in self.hops(switch):
                    known, slowest_ps = reach.get(hop.far), delay_ps + hop.delay_ps
                    if known is None:
                        queue.append(hop.far)
                        reach[hop.far] = _Reach(hops + 1, paths, slowest_ps)
                    elif known.hops > hops:
                        slowest_ps = max(slowest_ps, known.delay_ps)
                        reach[hop.far] = _Reach(known.hops, known.paths + paths, slowest_ps)
            self._reach[dst] = reach
        return self._reach[dst]


def _spread(path: int, total: int) -> int:
    """Which of `total` paths a number stands for, where they do not all have one.

    An even stride would take the same last link every time. Steps of the golden ratio do not.
    """
    if total <= MAX_PATHS_PER_PLANE:
        return path
    stride = total * 618_034 // 1_000_000
    while math.gcd(stride, total) > 1:
        stride += 1
    return total - 1 - (MAX_PATHS_PER_PLANE - 1 - path) * stride % total


class Gate(NamedTuple):
    """Where a NIC's port meets the mesh: the uSIDs up to and including `switch`, and those
    that lead from it back to the NIC."""

    switch: str
    inward: tuple[int, ...]
    outward: tuple[int, ...]


@dataclass(frozen=True)
class MeshPaths:
    """The paths between two NICs of an arbitrary graph.

    `gates` has a pair for each plane, or None where the two NICs do not use that plane.

    With `loops`, path 0 turns round at the first switch and path n at its nth neighbour.
    """

    mesh: Mesh
    gates: Sequence[tuple[Gate, Gate] | None]
    loops: bool = False

    @cached_property
    def counts(self) -> tuple[int, ...]:
        return tuple(0 if pair is None else self._count(*pair) for pair in self.gates)

    def usids(self, plane: int, path: int) -> tuple[int, ...]:
        pair = self.gates[plane]
        assert pair is not None
        src, dst = pair
        if self.loops and path:
            hop = self.mesh.hops(src.switch)[path - 1]
            return (*src.inward, hop.far_usid, hop.near_usid, *dst.outward)
        return (*src.inward, *self.mesh.usids(src.switch, dst.switch, path), *dst.outward)

    def _count(self, src: Gate, dst: Gate) -> int:
        if self.loops:
            return 1 + len(self.mesh.hops(src.switch))
        return self.mesh.count(src.switch, dst.switch)


@dataclass(frozen=True)
class GraphRouter:
    """Finds paths in an arbitrary graph of switches.

    `gates` has each NIC's, by port. Port p of one NIC reaches port p of another.
    """

    mesh: Mesh
    gates: Sequence[Sequence[Gate]]

    def paths(self, src: int, dst: int) -> MeshPaths:
        pairs = list(zip(self.gates[src], self.gates[dst], strict=False))
        unmatched = [None] * (len(self.gates[src]) - len(pairs))
        return MeshPaths(self.mesh, [*pairs, *unmatched], loops=src == dst)
