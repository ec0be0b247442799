"""Reads a received frame as far as the end of its BTH."""

from struct import Struct
from typing import Final

from scapy.layers.l2 import Ether

from octoctl.routing.dscp import TRIMMED, TRIMMED_LASTHOP
from octoplane.wire import icrc, layers
from octoplane.wire.codes import PSN_MASK

_IPV6: Final = 0x86DD
_UDP: Final = 17
_IPV6_IN_IPV6: Final = 41
_ROUTING: Final = 43
_CE: Final = 3
_FIRST: Final = Struct("!12xHH4xB")
_INNER: Final = Struct("!2xHHBx16s16sHHH2xBB2xII")
_SHORTEST: Final = 14 + _INNER.size


class Rejected(Exception):
    """A frame that a NIC discards. The message says why."""


class Packet:
    """`frame[start:end]` is what follows the BTH, without padding or ICRC."""

    __slots__ = (
        "dscp", "dst", "end", "ev", "flags", "frame", "marked", "opcode", "psn", "qp", "src",
        "start", "trimmed", "udp_length", "udp_port",
    )  # fmt: skip

    src: bytes
    dst: bytes
    udp_port: int
    udp_length: int
    opcode: int

    def __init__(self, frame: bytes) -> None:
        """Accepts packets with or without the outer header, and with or without an SRH."""
        size = len(frame)
        if size < _SHORTEST:
            raise Rejected("too short")
        ether_type, first_word, protocol = _FIRST.unpack_from(frame)
        if ether_type != _IPV6:
            raise Rejected("not IPv6")
        inner = 54
        if protocol == _ROUTING:
            protocol = frame[inner]
            inner += 8 * frame[inner + 1] + 8
        elif protocol == _UDP:
            protocol, inner = _IPV6_IN_IPV6, 14
        if protocol != _IPV6_IN_IPV6 or size < inner + _INNER.size:
            raise Rejected("no inner IPv6 packet")
        (
            label, length, protocol, self.src, self.dst,
            source_port, self.udp_port, self.udp_length,
            self.opcode, pad, qp, word,
        ) = _INNER.unpack_from(frame, inner)  # fmt: skip
        if protocol != _UDP:
            raise Rejected("not UDP")

        # Switches mark and trim in the outermost header.
        self.dscp: int = first_word >> 6 & 0x3F
        self.marked: bool = first_word >> 4 & 3 == _CE
        self.trimmed = self.dscp in (TRIMMED, TRIMMED_LASTHOP)
        self.frame = frame
        self.ev: int = label << 16 | source_port
        self.qp: int = qp & PSN_MASK
        self.flags: int = word >> 24
        self.psn: int = word & PSN_MASK
        self.start = inner + 60
        if self.trimmed:
            self.end = size
            return
        last = inner + 40 + length
        self.end = last - 4 - (pad >> 4 & 3)
        if last > size or self.end < self.start:
            raise Rejected("wrong length")
        if not icrc.is_valid(frame, inner, last):
            raise Rejected("bad ICRC")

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
