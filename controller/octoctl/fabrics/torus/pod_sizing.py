"""A pod's parts, and its goodput: the expected share of its chips that are in whole slices.

Hosts are up independently, and a cube is up when all its hosts are.
"""

import math
from dataclasses import dataclass

from octoctl.fabrics.torus.cubes import MAX_CUBES, Cube
from octoctl.model.errors import InputError, require_within

# The binomial's coefficients must fit a float.
_MAX_CUBES_SIZED = 1024


@dataclass(frozen=True)
class PodSize:
    cube: Cube
    cubes: int = MAX_CUBES

    def __post_init__(self) -> None:
        require_within("cubes", self.cubes, 1, _MAX_CUBES_SIZED)

    @property
    def chips(self) -> int:
        return self.cubes * self.cube.chips

    def parts(self) -> dict[str, int]:
        """It is `buildable` while its OCSes have the ports for its cubes."""
        return {
            "chips": self.chips,
            "hosts": self.cubes * self.cube.hosts,
            "cubes": self.cubes,
            "ocs": len(self.cube.switches),
            "ports_used_per_ocs": 2 * self.cubes,
            "buildable": self.cubes <= MAX_CUBES,
            "circuits": self.cubes * len(self.cube.switches),
            "electrical_links_per_cube": self.cube.electrical_links,
            "face_ports_per_cube": self.cube.face_ports,
        }

    def goodput_with_ocs(self, slice_chips: int, host_availability: float) -> float:
        """Any healthy cubes make a slice."""
        each, up = self._cubes_in(slice_chips), host_availability**self.cube.hosts
        slices = sum(
            math.comb(self.cubes, healthy)
            * up**healthy
            * (1 - up) ** (self.cubes - healthy)
            * (healthy // each)
            for healthy in range(self.cubes + 1)
        )
        return slices * each / self.cubes

    def goodput_static(self, slice_chips: int, host_availability: float) -> float:
        """A slice is a fixed block of cubes, all of which must be healthy."""
        each, up = self._cubes_in(slice_chips), host_availability**self.cube.hosts
        return self.cubes // each * up**each * each / self.cubes

    def _cubes_in(self, slice_chips: int) -> int:
        if slice_chips % self.cube.chips or not 0 < slice_chips <= self.chips:
            raise InputError(
                f"a slice has a multiple of {self.cube.chips} chips, up to {self.chips:,}, "
                f"not {slice_chips:,}"
            )
        return slice_chips // self.cube.chips
