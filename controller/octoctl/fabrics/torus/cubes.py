"""A cube: a mesh of chips, whose face ports lead to optical circuit switches (OCS).

There is one OCS for each dimension and position on a face. Every cube attaches to it the two
ports, positive and negative, at that position of its two opposite faces.
"""

import math
import re
from dataclasses import dataclass
from typing import Final, NamedTuple

from octoctl.fabrics.torus.geometry import DIMENSIONS, DIRECTIONS, Torus, Vector, grid
from octoctl.model.errors import InputError

TPU_V4_EDGE: Final = 4
# An OCS has 136 ports, of which 8 are spare, and a cube takes two.
MAX_CUBES: Final = 64


class Ocs(NamedTuple):
    """One optical circuit switch of a pod.

    `u` and `v` are the other two coordinates, in the order x, y, z.
    """

    dimension: int
    u: int
    v: int

    def __str__(self) -> str:
        return f"{DIMENSIONS[self.dimension]}-{self.u}-{self.v}"

    def point(self, along: int) -> Vector:
        across = (self.u, self.v)
        return (*across[: self.dimension], along, *across[self.dimension :])


@dataclass(frozen=True)
class Cube:
    edge: int = TPU_V4_EDGE

    @classmethod
    def fitting(cls, torus: Torus) -> "Cube":
        """The largest, up to TPU v4's, that the torus can be built of."""
        common = math.gcd(*torus.sides)
        return cls(next(edge for edge in range(TPU_V4_EDGE, 0, -1) if common % edge == 0))

    @property
    def chips(self) -> int:
        return self.edge**3

    @property
    def hosts(self) -> int:
        return math.ceil(self.edge / 2) ** 2 * self.edge

    @property
    def electrical_links(self) -> int:
        return 3 * self.edge**2 * (self.edge - 1)

    @property
    def face_ports(self) -> int:
        return DIRECTIONS * self.edge**2

    @property
    def points(self) -> list[Vector]:
        return list(grid((self.edge,) * 3))

    @property
    def switches(self) -> list[Ocs]:
        return [Ocs(d, u, v) for d in range(3) for u, v in grid((self.edge,) * 2)]

    def host(self, point: Vector) -> int:
        """A host has a 2x2x1 block of chips."""
        (x, y, z), across = point, math.ceil(self.edge / 2)
        return x // 2 + across * (y // 2 + across * z)

    def switch(self, name: str) -> Ocs:
        if found := re.fullmatch(r"(?:ocs-)?([xyz])-([0-9]{1,3})-([0-9]{1,3})", name.lower()):
            ocs = Ocs(DIMENSIONS.index(found[1]), int(found[2]), int(found[3]))
            if max(ocs.u, ocs.v) < self.edge:
                return ocs
        last = self.edge - 1
        raise InputError(f"no OCS named {name}: they go from x-0-0 to z-{last}-{last}")

    def corners(self, torus: Torus) -> list[Vector]:
        """Where the cubes of a torus start."""
        if any(side % self.edge for side in torus.sides):
            raise InputError(
                f"{torus.shape} cannot be built of cubes of edge {self.edge}: "
                f"every side must be a multiple of {self.edge}"
            )
        blocks = grid([side // self.edge for side in torus.sides])
        return [tuple(self.edge * at for at in block) for block in blocks]

    def links_through(self, ocs: Ocs, torus: Torus) -> frozenset[int]:
        """The links of a torus, both ways, that one OCS carries."""
        face = ocs.point(self.edge - 1)
        chips = (torus.chip(moved(corner, face)) for corner in self.corners(torus))
        outward = [DIRECTIONS * chip + 2 * ocs.dimension for chip in chips]
        return frozenset((*outward, *map(torus.opposite, outward)))


def moved(point: Vector, by: Vector) -> Vector:
    return tuple(at + step for at, step in zip(point, by, strict=True))
