"""Turns shares of an OCSBCube GPU's bandwidth into whole fibres, and times a round on them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from octoctl.fabrics.optical.bcube_builder import OcsBCube
from octoctl.fabrics.optical.bcube_routes import RING_LANE, BCubeRouter, Hop
from octoctl.fabrics.optical.decision import completed
from octoctl.fabrics.optical.matching import Matrix
from octoctl.fabrics.optical.schedule import Circuit, Switching
from octoctl.fabrics.optical.schedulers import bvn
from octoctl.fabrics.optical.steering import Shares

Demand = Mapping[Circuit, int]
# A level and a lane in it.
Lane = tuple[int, int]


class Strand(NamedTuple):
    """Circuits of one level that one lane can hold, and their part of a domain's traffic."""

    level: int
    circuits: tuple[Circuit, ...]
    weight: float


@dataclass(frozen=True)
class Wiring:
    """For each lane that has a transceiver, the GPU that each GPU's fibre leads to."""

    router: BCubeRouter
    lit: Mapping[Lane, tuple[int, ...]]

    def paths(self, src: int, dst: int) -> list[int]:
        """The direct paths that lead to `dst`, or else the one round the rings."""
        found = [0]
        for position, hop in enumerate(self.router.hops(src, dst)):
            lanes = [
                lane
                for (level, lane), peers in self.lit.items()
                if level == hop.level and peers[hop.src] == hop.dst
            ]
            found = [path + lane * self.router.lanes**position for path in found for lane in lanes]
        return found or [self.router.paths(src, dst).ring_path]

    def busiest_bytes(self, demand: Demand) -> float:
        """The most that one fibre carries, with each pair spread evenly over its paths."""
        loads: dict[tuple[int, Lane], float] = {}
        for (src, dst), size in demand.items():
            numbers, paths = self.paths(src, dst), self.router.paths(src, dst)
            for number in numbers:
                gpu = src
                for lane in paths.lanes_of(number):
                    loads[gpu, lane] = loads.get((gpu, lane), 0) + size / len(numbers)
                    gpu = self.lit[lane][gpu]
        return max(loads.values(), default=0.0)

    def most_hops(self, pairs: Iterable[Circuit]) -> int:
        """How many fibres the farthest of these pairs crosses."""
        taken = (self.router.paths(*pair).lanes_of(self.paths(*pair)[0]) for pair in pairs)
        return max(map(len, taken), default=0)

    def shared_with(self, other: "Wiring") -> "Wiring":
        """The lanes that stay lit on the way from one wiring to the other."""
        same = {lane: peers for lane, peers in self.lit.items() if other.lit.get(lane) == peers}
        return Wiring(self.router, same)


def hop_bytes(router: BCubeRouter, demand: Demand) -> Counter[Hop]:
    loads: Counter[Hop] = Counter()
    for pair, size in demand.items():
        loads.update(dict.fromkeys(router.hops(*pair), size))
    return loads


def strands_of(cube: OcsBCube, demand: Demand) -> list[Strand]:
    """Cut a domain's traffic into matchings. A ring makes one for each level that it crosses."""
    matrices = np.zeros((cube.levels, cube.gpus, cube.gpus), dtype=np.int64)
    for hop, size in hop_bytes(cube.router, demand).items():
        matrices[hop] = size
    found = []
    for level, matrix in enumerate(matrices):
        # Scheduling each OCS alone keeps padding from crossing between them.
        slots = [_switch_slots(cube, matrix, level, first) for first in _firsts(cube, level)]
        for turn in range(max(map(len, slots))):
            parts = [own[turn] for own in slots if turn < len(own)]
            circuits = tuple(circuit for _, some in parts for circuit in some)
            found.append(Strand(level, circuits, max(size for size, _ in parts)))
    total = sum(strand.weight for strand in found)
    return [strand._replace(weight=strand.weight / total) for strand in found]


def shifted_wiring(cube: OcsBCube) -> Wiring:
    """As the fabric is built, with an equal number of transceivers on each level."""
    lit = {
        (level, lane): _shift(cube, level, 1 + lane % (cube.radix - 1))
        for level in range(cube.levels)
        for lane in range(cube.fibres)
    }
    return Wiring(cube.router, lit)


def allot(cube: OcsBCube, strands: Mapping[str, list[Strand]], shares: Shares) -> Wiring:
    """Give out lanes one at a time, each to the strand that is furthest short of its share."""
    wanted = [
        (strand, shares[domain] * strand.weight * cube.levels * cube.fibres)
        for domain, own in strands.items()
        for strand in own
    ]
    rings = [_shift(cube, level, 1) for level in range(cube.levels)]
    lanes = [[ring] for ring in rings]

    def need(strand: Strand, target: float) -> float:
        held = min(sum(peers[a] == b for peers in lanes[strand.level]) for a, b in strand.circuits)
        # The next lane cuts the strand's time by this much, where shares are square roots.
        return target**2 / (held * (held + 1) or 0.25)

    for left in range(cube.levels * (cube.fibres - 1), 0, -1):
        owed = [max(0, cube.least_lanes - len(own)) for own in lanes]
        levels = [
            level
            for level, own in enumerate(lanes)
            if (owed[level] if sum(owed) >= left else len(own) < cube.most_lanes)
        ]
        candidates = [entry for entry in wanted if entry[0].level in levels]
        if candidates:
            strand = max(candidates, key=lambda entry: need(*entry))[0]
            lanes[strand.level].append(_filled(cube, strand))
        else:
            lanes[levels[0]].append(rings[levels[0]])
    lit = {
        (level, lane): peers
        for level, own in enumerate(lanes)
        for lane, peers in enumerate([own[RING_LANE], *sorted(own[1:])])
    }
    return Wiring(cube.router, lit)


def _shift(cube: OcsBCube, level: int, by: int) -> tuple[int, ...]:
    router = cube.router
    return tuple(router.shifted(gpu, level, by) for gpu in range(cube.gpus))


def _firsts(cube: OcsBCube, level: int) -> list[int]:
    """The first GPU on each OCS of a level."""
    return [gpu for gpu in range(cube.gpus) if gpu // cube.radix**level % cube.radix == 0]


def _members(cube: OcsBCube, level: int, first: int) -> list[int]:
    return [first + digit * cube.radix**level for digit in range(cube.radix)]


def _switch_slots(
    cube: OcsBCube, matrix: Matrix, level: int, first: int
) -> list[tuple[int, list[Circuit]]]:
    gpus = _members(cube, level, first)
    slots = bvn(matrix[np.ix_(gpus, gpus)], Switching(0)).slots
    return [(slot.duration, [(gpus[a], gpus[b]) for a, b in slot.circuits]) for slot in slots]


def _filled(cube: OcsBCube, strand: Strand) -> tuple[int, ...]:
    """A strand as a whole lane. Fibres that it does not need follow the ring where they can."""
    peers, wanted = [0] * cube.gpus, dict(strand.circuits)
    ring = [*range(1, cube.radix), 0]
    for first in _firsts(cube, strand.level):
        gpus = _members(cube, strand.level, first)
        own = [(digit, gpus.index(wanted[gpu])) for digit, gpu in enumerate(gpus) if gpu in wanted]
        for gpu, digit in zip(gpus, completed(own, ring), strict=True):
            peers[gpu] = gpus[digit]
    return tuple(peers)
