"""Hybrid paths: one across the packet switch, and one down the NIC's circuit."""

from dataclasses import dataclass
from typing import Final

from octoctl.model.paths import ev_value
from octoctl.routing.usid import Role, usid

# The packet network is plane 0, so that default queues and timers suit its slower links.
PACKET_PLANE: Final = 0
CIRCUIT_PLANE: Final = 1
CIRCUIT_EV: Final = ev_value(CIRCUIT_PLANE, 0)
SWITCH_USID: Final = usid(Role.T0, PACKET_PLANE, 0)


def port_usid(plane: int, nic: int) -> int:
    return usid(Role.DOWNLINK, plane, nic)


@dataclass(frozen=True, slots=True)
class HybridPaths:
    """The circuit path is always listed. It is denied unless the circuit leads to `dst`."""

    counts: tuple[int, int]
    dst: int

    def usids(self, plane: int, path: int) -> tuple[int, ...]:
        last = port_usid(plane, self.dst)
        return (SWITCH_USID, last) if plane == PACKET_PLANE else (last,)


@dataclass(frozen=True, slots=True)
class HybridRouter:
    def paths(self, src: int, dst: int) -> HybridPaths:
        return HybridPaths((1, int(src != dst)), dst)
