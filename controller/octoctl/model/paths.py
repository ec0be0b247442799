"""What a family of fabrics must say about its paths, and how an EV names one."""

from collections.abc import Sequence
from typing import Final, Protocol

# An EV travels as the inner flow label (its plane) and the UDP source port (its path
# number, within the range of ephemeral ports).
_EPHEMERAL: Final = 0xC000
MAX_PATHS_PER_PLANE: Final = 0x4000


def ev_value(plane: int, path: int) -> int:
    return plane << 16 | _EPHEMERAL | path


def ev_plane(value: int) -> int:
    return value >> 16


def ev_path(value: int) -> int:
    return value & (MAX_PATHS_PER_PLANE - 1)


class Paths(Protocol):
    """The paths from one NIC to another. It is sent to the NIC, so it must pickle."""

    @property
    def counts(self) -> Sequence[int]:
        """How many paths leave by each plane."""

    def usids(self, plane: int, path: int) -> tuple[int, ...]:
        """One path. Within a plane, the last is a longest."""


class Router(Protocol):
    def paths(self, src: int, dst: int) -> Paths:
        """The paths between two NICs, by number. From a NIC to itself they are probe loops."""
