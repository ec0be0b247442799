"""OCSBCube paths. A uSID names a fibre, by level and lane, and not the GPU that it leads to.

A circuit joins a lane of one GPU to the same lane of another, so no table changes when circuits
do. Which paths lead to a given GPU does change, and the controller denies the others.
"""

from dataclasses import dataclass
from typing import Final, NamedTuple

HUB_USID: Final = 0x7000
HOST_USID: Final = 0x7001
# Lane 0 of every level is a ring that is never rewired, so every GPU can always be reached.
RING_LANE: Final = 0


def lane_usid(level: int, lane: int) -> int:
    """`8102` is lane 2 of level 1."""
    return 0x8000 | level << 8 | lane


class Hop(NamedTuple):
    """From one GPU to another that differs from it in this level's digit alone."""

    level: int
    src: int
    dst: int


@dataclass(frozen=True, slots=True)
class BCubePaths:
    """One path for each choice of a lane at each of `levels`, and then one round the rings."""

    levels: tuple[int, ...]
    lanes: int
    ring_levels: tuple[int, ...]

    @property
    def ring_path(self) -> int:
        return int(self.lanes ** len(self.levels)) if self.levels else 0

    @property
    def counts(self) -> tuple[int]:
        return (self.ring_path + 1,)

    def lanes_of(self, path: int) -> list[tuple[int, int]]:
        """The level and lane of each hop."""
        if path == self.ring_path:
            return [(level, RING_LANE) for level in self.ring_levels]
        return [(level, path // self.lanes**n % self.lanes) for n, level in enumerate(self.levels)]

    def usids(self, plane: int, path: int) -> tuple[int, ...]:
        return (HUB_USID, *(lane_usid(*hop) for hop in self.lanes_of(path)), HOST_USID)


@dataclass(frozen=True, slots=True)
class BCubeRouter:
    levels: int
    radix: int
    lanes: int

    def shifted(self, gpu: int, level: int, by: int) -> int:
        """The GPU whose digit at this level is `by` more, wrapping round."""
        unit: int = self.radix**level
        digit = gpu // unit % self.radix
        return gpu + ((digit + by) % self.radix - digit) * unit

    def hops(self, src: int, dst: int) -> list[Hop]:
        """Set each digit that differs in one hop, from level 0 up."""
        hops = []
        for level, distance in enumerate(self._distances(src, dst)):
            if distance:
                hops.append(Hop(level, src, self.shifted(src, level, distance)))
                src = hops[-1].dst
        return hops

    def paths(self, src: int, dst: int) -> BCubePaths:
        distances = list(enumerate(self._distances(src, dst)))
        return BCubePaths(
            tuple(level for level, distance in distances if distance),
            self.lanes,
            tuple(level for level, distance in distances for _ in range(distance)),
        )

    def _distances(self, src: int, dst: int) -> list[int]:
        units = (self.radix**level for level in range(self.levels))
        return [(dst // unit - src // unit) % self.radix for unit in units]
