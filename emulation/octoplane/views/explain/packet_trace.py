"""Follows one PSN through a capture: each copy of it, and the answers that it drew."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from octoctl.routing.usid import nic_address
from octoplane.views.explain.frame import Frame, HeaderNotCaptured, NotRdma
from octoplane.views.explain.history import Flow
from octoplane.views.explain.pcapng import Sighting
from octoplane.wire import codes, formats

_FIRST_NAK = 0x20
# Every later SACK repeats the news, so only the first few can matter.
_MAX_ACKNOWLEDGEMENTS = 16


class Hop(NamedTuple):
    time_ns: int
    src: str
    dst: str
    packet: Frame

    @property
    def link(self) -> str:
        return f"{self.src}>{self.dst}"


# One frame's hops, from the NIC that sent it.
PacketTrace = list[Hop]


@dataclass
class PacketTraces:
    copies: list[PacketTrace] = field(default_factory=list)
    refusals: list[PacketTrace] = field(default_factory=list)
    acknowledgements: list[PacketTrace] = field(default_factory=list)
    # Of the flow's data packets, to tell a user who asks for one that does not exist.
    highest_psn: int | None = None
    # The capture's snap length, if it hid an answer.
    snap_length: int | None = None


def follow(sightings: Iterable[Sighting], flows: list[Flow], psn: int) -> dict[Flow, PacketTraces]:
    """Raises `HeaderNotCaptured` if a snap length hides which packet a frame is."""
    found = {flow: PacketTraces() for flow in flows}
    forward = {(_address(flow.dst), flow.dst_qp): flow for flow in flows}
    backward = {(_address(flow.src), flow.src_qp): flow for flow in flows}
    for time_ns, link, held, length in sightings:
        try:
            packet = Frame(held, length)
        except NotRdma:
            continue
        flow = (forward if packet.is_write else backward).get((packet.dst, packet.qp))
        if flow is None:
            continue
        trips = found[flow]
        near, _, far = link.partition(">")
        hop = Hop(time_ns, near, far, packet)
        if packet.is_write:
            trips.highest_psn = max(packet.psn, trips.highest_psn or 0)
            if packet.psn == psn:
                _extend(trips.copies, hop, flow.src)
        elif trips.copies:
            try:
                _add_answer(trips, hop, flow, psn)
            except HeaderNotCaptured:
                trips.snap_length = len(held)
            except NotRdma:
                continue  # A NIC would not have read it either.
    return found


def _add_answer(trips: PacketTraces, hop: Hop, flow: Flow, psn: int) -> None:
    if _is_refusal(hop.packet):
        if hop.packet.psn == psn:
            _extend(trips.refusals, hop, flow.dst)
    elif _acknowledges(hop.packet, psn) and (
        hop.src != flow.dst or len(trips.acknowledgements) < _MAX_ACKNOWLEDGEMENTS
    ):
        _extend(trips.acknowledgements, hop, flow.dst)


def _is_refusal(packet: Frame) -> bool:
    if packet.is_ack:
        return packet.read(formats.ACK)[0] >> 24 >= _FIRST_NAK
    # The story gives a NACK's reason, so its header must be there to read.
    return packet.opcode == codes.NACK and bool(packet.read(formats.NACK))


def _acknowledges(packet: Frame, psn: int) -> bool:
    ahead = codes.psn_distance(psn, packet.psn)
    if packet.opcode != codes.SACK:
        return packet.is_ack and ahead <= 0
    first, trigger, _, _, _, _, base, bitmap, *_ = packet.read(formats.SACK)
    drew_it = ahead == trigger and not first & formats.SACK_PROBE_REPLY
    return ahead <= 0 or drew_it or (ahead >= base and bool(bitmap >> (ahead - base) & 1))


def _extend(trips: list[PacketTrace], hop: Hop, origin: str) -> None:
    if hop.src == origin:
        trips.append([hop])
        return
    # Of copies that look alike, an earlier one that stopped here was dropped.
    for trip in reversed(trips):
        if trip[-1].dst == hop.src and trip[-1].packet.is_same_copy(hop.packet):
            trip.append(hop)
            return


def _address(nic: str) -> bytes:
    return nic_address(int(nic.removeprefix("nic"))).to_bytes(16, "big")
