"""A pod: cubes, the cross-connects of the OCS between them, and the slices they make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from octoctl.fabrics.torus.cubes import Cube, Ocs, moved
from octoctl.fabrics.torus.geometry import Torus, Vector
from octoctl.model.errors import InputError


class Site(NamedTuple):
    """Where a chip is: its cube, and its coordinates there."""

    cube: int
    point: Vector


class Circuit(NamedTuple):
    """Light from one cube's positive port to a cube's negative port, and back."""

    ocs: Ocs
    positive: int
    negative: int


@dataclass(frozen=True)
class Slice:
    """The cubes that are wired into one torus. `nics` has the NIC at each chip of the torus."""

    torus: Torus
    cubes: Vector
    nics: Vector


class Pod:
    """A cube in no slice has each face joined to its own opposite face, and so to no other."""

    def __init__(self, cube: Cube, sites: Sequence[Site]) -> None:
        """`sites` are in the order of the NICs' numbers."""
        self.cube = cube
        self.sites = sites
        self.cubes = len(sites) // cube.chips
        self.nic_at = {site: nic for nic, site in enumerate(sites)}
        self.slices: list[Slice] = []
        # For each OCS, the cube whose negative port each cube's positive port is joined to.
        self.cross_connects = {ocs: list(range(self.cubes)) for ocs in cube.switches}

    @classmethod
    def of_cubes(cls, cube: Cube, count: int) -> "Pod":
        return cls(cube, [Site(number, point) for number in range(count) for point in cube.points])

    @classmethod
    def of_torus(cls, cube: Cube, torus: Torus) -> "Pod":
        """One slice of all the cubes, in which NIC n is chip n."""
        sites = {
            torus.chip(moved(corner, point)): Site(number, point)
            for number, corner in enumerate(cube.corners(torus))
            for point in cube.points
        }
        pod = cls(cube, [sites[chip] for chip in range(torus.chips)])
        pod.build(torus, pod.free_cubes())
        return pod

    def free_cubes(self) -> list[int]:
        taken = {cube for each in self.slices for cube in each.cubes}
        return [cube for cube in range(self.cubes) if cube not in taken]

    def circuits(self) -> list[Circuit]:
        return [
            Circuit(ocs, positive, negative)
            for ocs, joined in self.cross_connects.items()
            for positive, negative in enumerate(joined)
        ]

    def ends(self, circuit: Circuit) -> tuple[int, int]:
        """The NICs of the chips at a circuit's positive and negative ports."""
        ocs, positive, negative = circuit
        return (
            self.nic_at[Site(positive, ocs.point(self.cube.edge - 1))],
            self.nic_at[Site(negative, ocs.point(0))],
        )

    def build(self, torus: Torus, cubes: Sequence[int]) -> Slice:
        """Cross-connect any free cubes into a torus. Twisting only changes which meets which."""
        corners = self.cube.corners(torus)
        if len(cubes) != len(corners) or len(set(cubes) & set(self.free_cubes())) != len(cubes):
            raise InputError(f"{torus} takes {len(corners)} free cubes, not cubes {list(cubes)}")
        placed = list(zip(corners, cubes, strict=True))
        cube_at = {torus.chip(corner): cube for corner, cube in placed}
        for dimension in range(3):
            across = tuple(self.cube.edge * (d == dimension) for d in range(3))
            self._join(
                dimension,
                {cube: cube_at[torus.chip(moved(corner, across))] for corner, cube in placed},
            )
        nics = {
            torus.chip(moved(corner, point)): self.nic_at[Site(cube, point)]
            for corner, cube in placed
            for point in self.cube.points
        }
        self.slices.append(Slice(torus, tuple(cubes), tuple(nics[chip] for chip in sorted(nics))))
        return self.slices[-1]

    def release(self, old: Slice) -> None:
        self.slices.remove(old)
        for dimension in range(3):
            self._join(dimension, {cube: cube for cube in old.cubes})

    def _join(self, dimension: int, next_cubes: Mapping[int, int]) -> None:
        for ocs, joined in self.cross_connects.items():
            if ocs.dimension == dimension:
                for cube, following in next_cubes.items():
                    joined[cube] = following
