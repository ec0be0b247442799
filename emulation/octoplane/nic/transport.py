"""A transport, as the rest of the lab sees it."""

from typing import Protocol

from octoctl.model.fabric import Fabric
from octoctl.p4rt.entry import TableEntry
from octoplane.nic.nic import Nic
from octoplane.nic.queue_pair import Connection


class Transport(Protocol):
    """It is sent to the host agents, so it must pickle."""

    @property
    def name(self) -> str: ...

    @property
    def udp_port(self) -> int: ...

    @property
    def frame_bytes(self) -> int:
        """The size of a full data frame."""

    def switch_entries(self, fabric: Fabric, switch: str) -> list[TableEntry]: ...

    def create_qp(self, nic: Nic, connection: Connection) -> None:
        """Add one end of a QP to a NIC."""
