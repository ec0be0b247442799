"""Clos paths, by arithmetic on a template: nothing grows with the number of NIC pairs."""

from dataclasses import dataclass

from octoctl.routing.usid import Role, usid


@dataclass(frozen=True, slots=True)
class ClosPaths:
    """The template `T0:T1:T0:downlink`. An EV fills in the plane and the T1.

    Where both ends hang on one T0, path 0 turns round there and path n crosses T1 n - 1.
    """

    counts: tuple[int, ...]
    src_t0: int
    dst_t0: int
    downlink: int

    def usids(self, plane: int, path: int) -> tuple[int, ...]:
        last_hop = (usid(Role.T0, plane, self.dst_t0), usid(Role.DOWNLINK, plane, self.downlink))
        t1 = path - 1 if self.src_t0 == self.dst_t0 else path
        if t1 < 0:
            return last_hop
        return (usid(Role.T0, plane, self.src_t0), usid(Role.T1, plane, t1), *last_hop)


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
        return ClosPaths((count,) * self.planes, src_t0, dst_t0, downlink)
