"""Follows one PSN through a capture: each copy of it, and the answers that it drew."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from octoctl.routing.usid import nic_address
from octoplane.explain.history import Flow
from octoplane.explain.pcapng import Sighting
from octoplane.wire import codes, formats
from octoplane.wire.packet import Packet, Rejected

# MRC's writes and ACK have the low five bits of RoCE's.
_OPERATION = 0x1F
_WRITES = range(codes.WRITE_FIRST & _OPERATION, (codes.WRITE_ONLY_IMMEDIATE & _OPERATION) + 1)
_FIRST_NAK = 0x20
_BTH_BYTES = 12
# Every later SACK repeats the news, so only the first few can matter.
_MOST_ACKNOWLEDGEMENTS = 16


class Hop(NamedTuple):
    time_ns: int
    src: str
    dst: str
    packet: Packet

    @property
    def link(self) -> str:
        return f"{self.src}>{self.dst}"


# One frame's hops, from the NIC that sent it.
Trip = list[Hop]


@dataclass
class Trips:
    copies: list[Trip] = field(default_factory=list)
    refusals: list[Trip] = field(default_factory=list)
    acknowledgements: list[Trip] = field(default_factory=list)
    # Of the flow's data packets, to tell a user who asks for one that does not exist.
    highest_psn: int | None = None


def follow(sightings: Iterable[Sighting], flows: list[Flow], psn: int) -> dict[Flow, Trips]:
    found = {flow: Trips() for flow in flows}
    forward = {(_address(flow.dst), flow.dst_qp): flow for flow in flows}
    backward = {(_address(flow.src), flow.src_qp): flow for flow in flows}
    for time_ns, link, frame in sightings:
        try:
            packet = Packet(frame)
            is_data = packet.opcode & _OPERATION in _WRITES
            flow = (forward if is_data else backward).get((packet.dst, packet.qp))
            if flow is None:
                continue
            trips = found[flow]
            near, _, far = link.partition(">")
            hop = Hop(time_ns, near, far, packet)
            if is_data:
                trips.highest_psn = max(packet.psn, trips.highest_psn or 0)
                if packet.psn == psn:
                    _extend(trips.copies, hop, flow.src)
            elif not trips.copies:
                continue
            elif is_refusal(packet):
                if packet.psn == psn:
                    _extend(trips.refusals, hop, flow.dst)
            elif _acknowledges(packet, psn) and (
                near != flow.dst or len(trips.acknowledgements) < _MOST_ACKNOWLEDGEMENTS
            ):
                _extend(trips.acknowledgements, hop, flow.dst)
        except Rejected:
            continue  # A NIC would not have read it either.
    return found


def is_refusal(packet: Packet) -> bool:
    if packet.opcode & _OPERATION == codes.ACK & _OPERATION:
        return packet.read(formats.ACK)[0] >> 24 >= _FIRST_NAK
    return packet.opcode == codes.NACK


def _acknowledges(packet: Packet, psn: int) -> bool:
    ahead = codes.psn_distance(psn, packet.psn)
    if packet.opcode != codes.SACK:
        return packet.opcode & _OPERATION == codes.ACK & _OPERATION and ahead <= 0
    first, trigger, _, _, _, _, base, bitmap, *_ = packet.read(formats.SACK)
    drew_it = ahead == trigger and not first & formats.SACK_PROBE_REPLY
    return ahead <= 0 or drew_it or (ahead >= base and bool(bitmap >> (ahead - base) & 1))


def _extend(trips: list[Trip], hop: Hop, origin: str) -> None:
    if hop.src == origin:
        trips.append([hop])
        return
    # Of copies that look alike, an earlier one that stopped here was dropped.
    for trip in reversed(trips):
        if trip[-1].dst == hop.src and _identity(trip[-1].packet) == _identity(hop.packet):
            trip.append(hop)
            return


def _identity(packet: Packet) -> tuple[int, bytes]:
    """What neither a mark nor a trim changes. It takes in a data packet's timestamp."""
    return packet.ev, packet.frame[packet.start - _BTH_BYTES : packet.start + 16]


def _address(nic: str) -> bytes:
    return nic_address(int(nic.removeprefix("nic"))).to_bytes(16, "big")
