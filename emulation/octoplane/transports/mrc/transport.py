"""MRC as a `Transport`."""

from dataclasses import dataclass

from octoctl.model.fabric import Fabric
from octoctl.p4rt.entry import TableEntry
from octoctl.routing.tables import switch_entries
from octoplane.nic.nic import Nic
from octoplane.nic.queue_pair import Connection
from octoplane.transports.mrc.options import MrcOptions
from octoplane.transports.mrc.queue_pair import MrcQueuePair


@dataclass(frozen=True)
class MrcTransport:
    options: MrcOptions
    udp_port: int
    name: str = "mrc"

    @property
    def frame_bytes(self) -> int:
        return self.options.queues.frame_bytes

    def switch_entries(self, fabric: Fabric, switch: str) -> list[TableEntry]:
        return switch_entries(
            fabric, switch, self.options.queues.policy, self.options.trimmed_dscps
        )

    def create_qp(self, nic: Nic, connection: Connection) -> None:
        MrcQueuePair(nic, connection, self.options)
