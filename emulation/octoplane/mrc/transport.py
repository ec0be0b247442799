"""MRC as a `Transport`."""

from dataclasses import dataclass

from octoctl.p4rt.entry import TableEntry
from octoctl.routing.tables import QueuePolicy, switch_entries
from octoctl.topology.fabric import Fabric
from octoplane.mrc.options import MrcOptions
from octoplane.mrc.queue_pair import MrcQueuePair
from octoplane.nic.nic import Nic
from octoplane.nic.queue_pair import Connection
from octoplane.wire.formats import DATA_OVERHEAD_BYTES


@dataclass(frozen=True)
class MrcTransport:
    options: MrcOptions
    queues: QueuePolicy
    udp_port: int
    name: str = "mrc"

    @property
    def frame_bytes(self) -> int:
        return self.options.mtu + DATA_OVERHEAD_BYTES

    def switch_entries(self, fabric: Fabric, switch: str) -> list[TableEntry]:
        return switch_entries(fabric, switch, self.queues)

    def create_qp(self, nic: Nic, connection: Connection) -> None:
        MrcQueuePair(nic, connection, self.options)
