"""Writes among many pairs at once: an all-to-all, or a hand-over between pipeline stages."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from octoplane.nic.memory import Pattern
from octoplane.workloads.base import WRONG_BYTES
from octoplane.workloads.mesh import Demand, Mesh, OnTime, Pair
from octoplane.workloads.phases import Countdown, Operation


def split(size: int, parts: int) -> list[int]:
    """Sizes that add up to `size` and differ by at most one."""
    return [size // parts + (part < size % parts) for part in range(parts)]


def all_to_all(ranks: Sequence[int], shares: Sequence[int]) -> dict[Pair, int]:
    """Every rank sends `shares[n]` to rank n. Each begins with its own right-hand neighbour,
    so that no rank is everybody's first."""
    count = len(ranks)
    return {
        (src, ranks[(position + shift) % count]): shares[(position + shift) % count]
        for shift in range(1, count)
        for position, src in enumerate(ranks)
    }


class Exchange(Operation):
    def __init__(self, demand: Demand) -> None:
        self.demand = demand
        # By NIC, the key of its end of each pair.
        self._keys: dict[int, dict[Pair, int]] = {}

    def arm(self, mesh: Mesh) -> None:
        seeds = {pair: mesh.runtime.rng.getrandbits(32) for pair in self.demand}
        ends: defaultdict[int, list[Pair]] = defaultdict(list)
        for pair in self.demand:
            for nic in pair:
                ends[nic].append(pair)
        for nic, pairs in ends.items():
            blocks = [
                partial(Pattern, self.demand[pair], seeds[pair], filled=pair[0] == nic)
                for pair in pairs
            ]
            keys = mesh.runtime.nics[nic].register(blocks)
            self._keys[nic] = dict(zip(pairs, keys, strict=True))

    def start(self, mesh: Mesh, on_done: OnTime) -> None:
        countdown = Countdown(len(self.demand), on_done)
        for pair, size in self.demand.items():
            mesh.write(pair, *self.addresses(pair), size, countdown)

    def addresses(self, pair: Pair, offset: int = 0) -> tuple[tuple[int, int], tuple[int, int]]:
        """The source and the target of a write."""
        return (self._keys[pair[0]][pair], offset), (self._keys[pair[1]][pair], offset)

    def check(self, mesh: Mesh) -> None:
        nics = mesh.runtime.nics
        found = {
            nic: dict(zip(keys, nics[nic].release(list(keys.values())), strict=True))
            for nic, keys in self._keys.items()
        }
        for pair in self.demand:
            if found[pair[0]][pair] != found[pair[1]][pair]:
                mesh.reject(pair, WRONG_BYTES)
        self._keys = {}
