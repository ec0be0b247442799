"""Clos paths, by arithmetic on a template: nothing grows with the number of NIC pairs."""

from dataclasses import dataclass
from functools import cache, partial

from octoctl.routing.usid import PLANE_SHIFT, Role, usid

_t1 = cache(partial(usid, Role.T1, 0))


@dataclass(frozen=True, slots=True)
class ClosPaths:
    """The template `T0:T1:T0:downlink`. An EV fills in the plane and the T1.

    The fields are uSIDs in plane 0. Where both ends hang on one T0, path 0 turns round there
    and path n crosses T1 n - 1.
    """

    counts: tuple[int, ...]
    src_t0: int
    dst_t0: int
    downlink: int

    def usids(self, plane: int, path: int) -> tuple[int, ...]:
        bits = plane << PLANE_SHIFT
        t1 = path - 1 if self.src_t0 == self.dst_t0 else path
        if t1 < 0:
            return (self.dst_t0 | bits, self.downlink | bits)
        return (self.src_t0 | bits, _t1(t1) | bits, self.dst_t0 | bits, self.downlink | bits)


@dataclass(frozen=True, slots=True)
class ClosRouter:
    planes: int
    t1: int
    nics_per_t0: int

    def paths(self, src: int, dst: int) -> ClosPaths:
        src_t0 = src // self.nics_per_t0
        dst_t0, downlink = divmod(dst, self.nics_per_t0)
        count = 1 if src_t0 == dst_t0 else self.t1
        if src == dst:
            count += self.t1
        return ClosPaths(
            (count,) * self.planes,
            usid(Role.T0, 0, src_t0),
            usid(Role.T0, 0, dst_t0),
            usid(Role.DOWNLINK, 0, downlink),
        )
