"""The rules of a rail-optimised fat-tree: how many switches, and which cable goes where.

`topology/rail.py` builds what these rules say. GPU g is on rail g % rails of node g // rails.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import Any, Literal

from octoctl.fabrics.clos.sizing import most_nics
from octoctl.model.errors import InputError, require_within

Wiring = Literal["rail", "node"]

MAX_RADIX = 4096
MAX_RAILS = 72
_ALL_TO_ALL_NODES = 8


@dataclass(frozen=True)
class Preset:
    """A make of node. NVLink joins `nvlink_nodes` of them; its rate is for one GPU, one way."""

    rails: int
    nvlink_rate_bps: int
    nvlink_nodes: int = 1
    downlinks: int | None = None


PRESETS = {
    "dgx-h100": Preset(rails=8, nvlink_rate_bps=3600 * 10**9),
    # A node is a compute tray. A rack of 18 is one NVLink domain, with one leaf for each rail.
    "gb200-nvl72": Preset(rails=4, nvlink_rate_bps=7200 * 10**9, nvlink_nodes=18, downlinks=18),
}


def parse_ratio(value: object) -> float:
    """`2:1` is 2."""
    down, colon, up = str(value).replace(",", ".").partition(":")
    try:
        return float(down) / float(up if colon else 1)
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"expected a ratio such as 2 or 2:1, not {value}") from None


def _ceil(count: int, each: int) -> int:
    return -(-count // each)


@dataclass(frozen=True)
class RailTree:
    """The dimensions of a rail-optimised fat-tree.

    With `wiring="node"`, leaves are filled with whole nodes: the ordinary fat-tree.

    `leaf_gpus` is how many GPUs a leaf takes, where that is not half its ports.
    """

    nodes: int
    rails: int = 8
    radix: int = 64
    oversubscription: float = 1
    wiring: Wiring = "rail"
    pxn: bool = False
    nvlink_nodes: int = 1
    leaf_gpus: int | None = None

    def __post_init__(self) -> None:
        if self.nodes < 1:
            raise InputError(f"nodes must be at least 1, not {self.nodes}")
        require_within("rails", self.rails, 1, MAX_RAILS)
        if not 4 <= self.radix <= MAX_RADIX or self.radix % 2:
            raise InputError(f"radix must be even, from 4 to {MAX_RADIX}, not {self.radix}")
        if 2 * self.downlinks > self.radix:
            raise InputError(
                f"a leaf with {self.downlinks} GPUs needs a radix of at least {2 * self.downlinks}"
            )
        if not 1 <= self.oversubscription <= self.downlinks:
            raise InputError(
                f"oversubscription must be from 1 to {self.downlinks}, which leaves one uplink "
                f"on each leaf, not {self.oversubscription:g}"
            )
        if self.wiring == "node" and self.rails > self.downlinks:
            raise InputError(
                f"a node's {self.rails} GPUs do not fit on one leaf; "
                f"wiring by node needs a radix of at least {2 * self.rails}"
            )
        if self.wiring == "node" and self.pxn:
            raise InputError("pxn needs rails: wired by node, a node's GPUs all share one leaf")
        if self.leaves > self.radix * self.pod_leaves:
            raise InputError(
                f"{self.gpus:,} GPUs need {self.leaves:,} leaves, and three tiers of radix "
                f"{self.radix} join {self.radix * self.pod_leaves:,} at most; raise the radix"
            )

    @property
    def gpus(self) -> int:
        return self.nodes * self.rails

    @property
    def downlinks(self) -> int:
        return self.leaf_gpus or self.radix // 2

    @property
    def uplinks(self) -> int:
        """Of each leaf. They are rounded down, so a fabric is never better than was asked."""
        return int(self.downlinks / Fraction(str(self.oversubscription))) if self.leaves > 1 else 0

    @property
    def units(self) -> int:
        """Scalable units: the nodes that share one leaf on each rail."""
        return _ceil(self.nodes, self.downlinks)

    @property
    def leaves(self) -> int:
        if self.wiring == "rail":
            return self.rails * self.units
        return _ceil(self.nodes, self.downlinks // self.rails)

    @property
    def tiers(self) -> int:
        return 1 if self.leaves == 1 else 2 if self.leaves <= self.radix else 3

    @property
    def pod_leaves(self) -> int:
        """Under cores, a spine has half its ports for leaves."""
        return self.radix // 2

    @cached_property
    def pods(self) -> list[tuple[range, range]]:
        """Leaves, and the spines that they share."""
        uplinks = self.uplinks
        if self.tiers < 3:
            least = _ceil(self.leaves * uplinks, self.radix)
            spines = next(n for n in range(least, uplinks + 1) if not n or uplinks % n == 0)
            return [(range(self.leaves), range(spines))]
        pods = []
        for pod, first in enumerate(range(0, self.leaves, self.pod_leaves)):
            leaves = range(first, min(first + self.pod_leaves, self.leaves))
            spines = _ceil(len(leaves) * uplinks, self.pod_leaves)
            pods.append((leaves, range(pod * uplinks, pod * uplinks + spines)))
        return pods

    @property
    def spines(self) -> int:
        return self.pods[-1][1].stop

    @property
    def cores(self) -> int:
        return _ceil(self.spines, 2) if self.tiers == 3 else 0

    @property
    def cables(self) -> tuple[int, int, int]:
        """GPU to leaf, leaf to spine, and spine to core."""
        to_cores = self.spines * self.pod_leaves if self.cores else 0
        return self.gpus, self.leaves * self.uplinks, to_cores

    def spine_cables(self) -> Iterator[tuple[int, int]]:
        """Leaf and spine. Dealing the cables round spreads them as evenly as they go."""
        uplinks = self.uplinks
        for leaves, spines in self.pods:
            for cable in range(len(leaves) * uplinks):
                yield leaves[cable // uplinks], spines[cable % len(spines)]

    def core_cables(self) -> Iterator[tuple[int, int]]:
        """Spine and core."""
        cores = self.cores
        for cable in range(self.cables[2]):
            yield cable // self.pod_leaves, cable % cores

    def leaf_of(self, gpu: int) -> int:
        """A rail's leaves are numbered together, which keeps a rail in as few pods as can be."""
        node, rail = divmod(gpu, self.rails)
        if self.wiring == "rail":
            return rail * self.units + node // self.downlinks
        return node // (self.downlinks // self.rails)

    def domain_of(self, gpu: int) -> int:
        return gpu // (self.rails * self.nvlink_nodes)

    def exit_of(self, src: int, dst: int) -> int:
        """The GPU by whose cable traffic for another NVLink domain leaves its node."""
        return src - src % self.rails + dst % self.rails if self.pxn else src

    def uses_spines(self, src: int, dst: int) -> bool:
        if self.domain_of(src) == self.domain_of(dst):
            return False
        return self.leaf_of(self.exit_of(src, dst)) != self.leaf_of(dst)

    def spine_share(self, pairs: Iterable[tuple[int, int]]) -> Fraction | None:
        """Of the pairs that NVLink does not serve, if there are any."""
        network = [pair for pair in pairs if self.domain_of(pair[0]) != self.domain_of(pair[1])]
        if not network:
            return None
        return Fraction(sum(self.uses_spines(*pair) for pair in network), len(network))

    def ring_spine_share(self) -> Fraction | None:
        """One data-parallel ring, over the same GPU of each node of the first unit."""
        ring = range(0, min(self.nodes, self.downlinks) * self.rails, self.rails)
        return self.spine_share(zip(ring, [*ring[1:], 0], strict=True))

    def all_to_all_spine_share(self) -> Fraction | None:
        """Every GPU of eight adjacent nodes. All rails fare alike, so rail 0 stands for them."""
        gpus = range(min(self.nodes, _ALL_TO_ALL_NODES) * self.rails)
        return self.spine_share(product(gpus[:: self.rails], gpus))

    @property
    def nodes_per_leaf(self) -> int:
        """How many nodes one dead leaf hits."""
        return min(self.nodes, self.downlinks // (1 if self.wiring == "rail" else self.rails))


def size_rail(
    gpus: int, preset: Preset, rails: int, radix: int, oversubscription: float
) -> dict[str, Any]:
    nodes, spare = divmod(gpus, rails)
    if spare:
        raise InputError(
            f"{gpus:,} GPUs are not whole nodes of {rails}; try {gpus - spare + rails}"
        )

    def design(wiring: Wiring, pxn: bool = False) -> RailTree:
        return RailTree(
            nodes, rails, radix, oversubscription, wiring, pxn, preset.nvlink_nodes,
            preset.downlinks,
        )  # fmt: skip

    tree = design("rail")
    designs = {"rail": tree, "rail with PXN": design("rail", pxn=True)}
    with suppress(InputError):  # Not every size that rails can reach can be wired by node.
        designs["node"] = design("node")
    return {
        "gpus": gpus,
        "nodes": nodes,
        "rails": rails,
        "radix": radix,
        "units": tree.units,
        "tiers": tree.tiers,
        "leaves": tree.leaves,
        "spines": tree.spines,
        "cores": tree.cores,
        "switches": tree.leaves + tree.spines + tree.cores,
        "oversubscription": tree.downlinks / tree.uplinks if tree.uplinks else None,
        "longest_path_switches": 2 * tree.tiers - 1,
        "cables": dict(zip(("gpu_leaf", "leaf_spine", "spine_core"), tree.cables, strict=True)),
        "max_gpus": {
            f"{name}_{joined}": copies * most_nics(radix, tiers) * tree.downlinks // (radix // 2)
            for joined, copies in (("connected", 1), ("disconnected_rails", rails))
            for name, tiers in (("two_tier", 2), ("three_tier", 3))
        },
        "wirings": [_compared(name, rival) for name, rival in designs.items()],
    }


def _compared(name: str, tree: RailTree) -> dict[str, Any]:
    ring, all_to_all = tree.ring_spine_share(), tree.all_to_all_spine_share()
    return {
        "wiring": name,
        "leaves": tree.leaves,
        "spines": tree.spines,
        "cores": tree.cores,
        "ring_on_spines": None if ring is None else float(ring),
        "all_to_all_on_spines": None if all_to_all is None else float(all_to_all),
        "nodes_per_leaf": tree.nodes_per_leaf,
    }
