"""Reads a received frame as far as the end of its BTH."""

from struct import Struct
from typing import Final

from librt.strings import read_u16_be, read_u32_be, read_u32_le
from mypy_extensions import mypyc_attr
from scapy.layers.l2 import Ether

from octoctl.routing.dscp import TRIMMED, TRIMMED_LASTHOP
from octoplane.wire import icrc, layers
from octoplane.wire.codes import PSN_MASK
from octoplane.wire.formats import DATA_TIMED

_IPV6: Final = 0x86DD
_UDP: Final = 17
_IPV6_IN_IPV6: Final = 41
_ROUTING: Final = 43
_CE: Final = 3
# IPv6, UDP and the BTH.
_INNER_BYTES: Final = 40 + 8 + 12
_USUAL_HEADER_BYTES: Final = DATA_TIMED.size


class Rejected(Exception):
    """A frame that a NIC discards. The message says why."""


@mypyc_attr(acyclic=True, free_list_len=1)
class Packet:
    """`frame[start:end]` is what follows the BTH, without padding or ICRC."""

    def __init__(
        self, frame: bytes, trimmed_dscp: int = TRIMMED, last_hop_dscp: int = TRIMMED_LASTHOP
    ) -> None:
        """Accepts packets with or without the outer header, and with or without an SRH."""
        size = len(frame)
        if size < 14 + _INNER_BYTES:
            raise Rejected("too short")
        if read_u16_be(frame, 12) != _IPV6:
            raise Rejected("not IPv6")
        protocol, inner = frame[20], 54
        if protocol == _ROUTING:
            protocol = frame[inner]
            inner += 8 * frame[inner + 1] + 8
        elif protocol == _UDP:
            protocol, inner = _IPV6_IN_IPV6, 14
        if protocol != _IPV6_IN_IPV6 or size < inner + _INNER_BYTES:
            raise Rejected("no inner IPv6 packet")
        if frame[inner + 6] != _UDP:
            raise Rejected("not UDP")
        udp, bth = inner + 40, inner + 48

        self.frame = frame
        # Switches mark and trim in the outermost header.
        first_word: int = read_u16_be(frame, 14)
        self.dscp = first_word >> 6 & 0x3F
        self.marked = first_word >> 4 & 3 == _CE
        self.trimmed = self.dscp in (trimmed_dscp, last_hop_dscp)
        self.src = frame[inner + 8 : inner + 24]
        self.dst = frame[inner + 24 : udp]
        label: int = read_u16_be(frame, inner + 2)
        source_port: int = read_u16_be(frame, udp)
        self.ev = label << 16 | source_port
        self.udp_port: int = read_u16_be(frame, udp + 2)
        self.udp_length: int = read_u16_be(frame, udp + 4)
        self.opcode = frame[bth]
        self.qp: int = read_u32_be(frame, bth + 4) & PSN_MASK
        self.flags = frame[bth + 8]
        self.psn: int = read_u32_be(frame, bth + 8) & PSN_MASK
        self.start = bth + 12
        self.end = self._tail_start = size
        self._tail = b""
        if self.trimmed:
            return
        length: int = read_u16_be(frame, inner + 4)
        last = udp + length
        self.end = last - 4 - (frame[bth + 1] >> 4 & 3)
        if last > size or self.end < self.start:
            raise Rejected("wrong length")
        # Cut where an MRC payload usually starts, so that one copy serves two purposes.
        self._tail_start = min(self.start + _USUAL_HEADER_BYTES, last - 4)
        self._tail = frame[self._tail_start : last - 4]
        sealed: int = read_u32_le(frame, last - 4)
        if icrc.of(frame[inner : self._tail_start], self._tail) != sealed:
            raise Rejected("bad ICRC")

    def payload(self, start: int) -> bytes:
        """`frame[start:end]`."""
        if start == self._tail_start and self.end - start == len(self._tail):
            return self._tail
        return self.frame[start : self.end]

    def read(self, header: Struct) -> tuple[int, ...]:
        """Unpack the header that follows the BTH."""
        if self.start + header.size > self.end:
            raise Rejected("header cut short")
        return header.unpack_from(self.frame, self.start)


def describe(frame: bytes, udp_port: int) -> str:
    """Scapy's one-line reading of a frame that the fast path would not take."""
    layers.bind_udp_port(udp_port)
    try:
        return str(Ether(frame).summary())
    except Exception:  # Scapy's dissectors raise all sorts of errors on damaged input.
        return f"{len(frame)} bytes that Scapy cannot read"
