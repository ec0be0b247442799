"""The parts of a non-blocking multi-plane Clos, and of the single planes that rival it."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from octoctl.errors import InputError
from octoctl.routing.clos import ClosRouter

_OPTICS_PER_LINK = 2
_LEAST_RADIX = 4


def most_nics(radix: int, tiers: int) -> int:
    """Every tier turns half its ports upwards, except the top one."""
    return int(2 * (radix // 2) ** tiers)


@dataclass(frozen=True)
class Tree:
    """`planes` copies of one tree. A NIC splits its rate evenly among them.

    More `nics` than the tree can hold are counted pro rata, and `buildable` is then false.
    """

    nics: int
    radix: int
    tiers: int
    planes: int = 1

    def __post_init__(self) -> None:
        if self.radix < _LEAST_RADIX or self.radix % 2:
            raise InputError(f"radix must be even and at least {_LEAST_RADIX}, not {self.radix}")

    @property
    def buildable(self) -> bool:
        return self.nics <= most_nics(self.radix, self.tiers)

    @property
    def switches_by_tier(self) -> list[int]:
        """In all planes together, from the NICs up."""
        lower, top = -(-self.nics // (self.radix // 2)), -(-self.nics // self.radix)
        return [self.planes * lower] * (self.tiers - 1) + [self.planes * top]

    @property
    def switches(self) -> int:
        return sum(self.switches_by_tier)

    @property
    def links(self) -> int:
        return self.planes * self.nic_rate_links

    @property
    def nic_rate_links(self) -> int:
        """Links at a whole NIC's rate: one optic serves the same link of every plane."""
        return self.tiers * self.nics

    @property
    def optics(self) -> int:
        return _OPTICS_PER_LINK * self.nic_rate_links

    @property
    def longest_path_switches(self) -> int:
        return 2 * self.tiers - 1

    def savings_over(self, rival: "Tree") -> tuple[Fraction, Fraction]:
        """The shares of switches and of optics saved, for each NIC."""
        scale = Fraction(rival.nics, self.nics)
        return 1 - scale * self.switches / rival.switches, 1 - scale * self.optics / rival.optics


def size_clos(planes: int, radix: int, nics: int | None = None) -> dict[str, Any]:
    """Two tiers in each plane. With no `nics`, as many as they hold."""
    most = most_nics(radix, 2)
    tree = Tree(most if nics is None else nics, radix, 2, planes)
    if not tree.buildable:
        raise InputError(
            f"two tiers of radix {radix} hold {most:,} NICs, not {tree.nics:,}; "
            "split the same switches into more planes, for a higher radix"
        )
    t0, t1 = tree.switches_by_tier
    # A T0 has as many uplinks as NICs, and a path is a choice of uplink.
    router = ClosRouter(planes, t1=radix // 2, nics_per_t0=radix // 2)
    figures: dict[str, Any] = {
        "nics": tree.nics,
        "max_nics": most,
        "planes": planes,
        "radix": radix,
        "switches": tree.switches,
        "t0": t0,
        "t1": t1,
        "links": tree.links,
        "nic_rate_links": tree.nic_rate_links,
        "optics": tree.optics,
        "longest_path_switches": tree.longest_path_switches,
        "paths": sum(router.paths(0, max(1, tree.nics - 1)).counts),
        "plane_loss": 1 / planes,
    }
    whole_ports, rest = divmod(radix, planes)
    if rest or whole_ports < _LEAST_RADIX or whole_ports % 2:
        return figures
    return figures | _against_one_plane(tree, whole_ports)


def _against_one_plane(tree: Tree, radix: int) -> dict[str, Any]:
    """The same switch chips, with each port at a NIC's whole rate."""
    largest = Tree(most_nics(radix, 3), radix, 3)
    equal = Tree(tree.nics, radix, 3)
    rivals = {"3 tiers, largest": largest, "3 tiers, same NICs": equal}
    while not equal.buildable:
        equal = Tree(tree.nics, radix, equal.tiers + 1)
    rivals[f"{equal.tiers} tiers, same NICs"] = equal
    switch_saving, optics_saving = tree.savings_over(largest)
    return {
        "switch_saving": float(switch_saving),
        "optics_saving": float(optics_saving),
        "single_plane": [
            {
                "design": design,
                "radix": radix,
                "nics": rival.nics,
                "switches": rival.switches,
                "links": rival.links,
                "optics": rival.optics,
                "longest_path_switches": rival.longest_path_switches,
                "buildable": rival.buildable,
            }
            for design, rival in rivals.items()
        ],
    }
