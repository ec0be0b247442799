"""Adds links to a fabric whose uSIDs follow no pattern, and hands the uSIDs out."""

from collections import Counter

from octoctl.model.errors import InputError
from octoctl.model.fabric import Fabric
from octoctl.routing.mesh import Gate, Mesh
from octoctl.routing.usid import Role, usid

# Those below the Clos's roles.
SWITCH_USIDS = range(0x1000, 0xA000)


class Cabling:
    """A switch has one uSID, and one more for each further link in a parallel bundle."""

    def __init__(self, fabric: Fabric, mesh: Mesh) -> None:
        self._fabric = fabric
        self._mesh = mesh
        self._usids: dict[tuple[str, int], int] = {}
        self._parallel: Counter[frozenset[str]] = Counter()

    def attach(self, nic: str, switch: str, rate_bps: int, delay_ps: int) -> Gate:
        """A NIC's uSID is its plane and the switch's port, as in the Clos."""
        fabric = self._fabric
        down = usid(Role.DOWNLINK, len(fabric.ports(nic)), len(fabric.ports(switch)))
        own = self._usid(switch, 0)
        fabric.add_link(nic, switch, usids=(down, own), rate_bps=rate_bps, delay_ps=delay_ps)
        return Gate(switch, (own,), (down,))

    def link(self, a: str, b: str, rate_bps: int, delay_ps: int) -> tuple[int, int]:
        """A link that only paths made for it take. Returns the uSIDs of its ends."""
        bundle = frozenset((a, b))
        usids = self._usid(a, self._parallel[bundle]), self._usid(b, self._parallel[bundle])
        self._parallel[bundle] += 1
        self._fabric.add_link(a, b, usids=usids, rate_bps=rate_bps, delay_ps=delay_ps)
        return usids

    def trunk(self, a: str, b: str, rate_bps: int, delay_ps: int) -> None:
        """A link that shortest paths may take."""
        self._mesh.join(a, b, self.link(a, b, rate_bps, delay_ps), delay_ps)

    def _usid(self, switch: str, ordinal: int) -> int:
        if (switch, ordinal) not in self._usids:
            if len(self._usids) == len(SWITCH_USIDS):
                raise InputError(
                    f"its switches and parallel links need more than {len(SWITCH_USIDS):,} uSIDs"
                )
            self._usids[switch, ordinal] = SWITCH_USIDS[len(self._usids)]
        return self._usids[switch, ordinal]
