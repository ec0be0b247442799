"""Reads the headers of a captured frame.

A NIC's reader will not do. A capture may hold only the start of a frame, and it does not say
which DSCPs the fabric gave to trimmed frames.
"""

from struct import Struct
from typing import Final

from octoplane.wire import codes

_ETHERNET_BYTES, _IPV6_BYTES, _BTH_BYTES = 14, 40, 12
_IPV6: Final = b"\x86\xdd"
_UDP, _IPV6_IN_IPV6, _ROUTING = 17, 41, 43
_CE: Final = 3
# The flow label's low half, the next header, the destination; the UDP source port and length;
# the opcode, the QP and the PSN.
_INNER: Final = Struct("!2xH2xB17x16sH2xH2xB3xII")
# MRC's writes and ACK have the low five bits of RoCE's.
_OPERATION: Final = 0x1F
_WRITES: Final = range(
    codes.WRITE_FIRST & _OPERATION, (codes.WRITE_ONLY_IMMEDIATE & _OPERATION) + 1
)
# A METH, a TSETH and an address, which every trimmed frame keeps.
_IDENTIFYING_BYTES: Final = 16


class NotRdma(Exception):
    """The frame is neither MRC nor RoCE."""


class HeaderNotCaptured(Exception):
    """A snap length cut off a header that the frame had. The argument is the bytes kept."""


class Frame:
    """An MRC or RoCE frame. `length` is its length on the wire, and `held` what was captured."""

    def __init__(self, held: bytes, length: int) -> None:
        self._held, self.length = held, length
        self._require(_ETHERNET_BYTES)
        if held[12:_ETHERNET_BYTES] != _IPV6:
            raise NotRdma
        self._require(_ETHERNET_BYTES + _INNER.size)
        protocol, inner = held[_ETHERNET_BYTES + 6], _ETHERNET_BYTES + _IPV6_BYTES
        if protocol == _ROUTING:
            protocol, inner = held[inner], inner + 8 * held[inner + 1] + 8
        elif protocol == _UDP:
            protocol, inner = _IPV6_IN_IPV6, _ETHERNET_BYTES
        if protocol != _IPV6_IN_IPV6:
            raise NotRdma
        self._after_bth = inner + _INNER.size
        self._require(self._after_bth)
        label, protocol, dst, port, udp_length, opcode, qp, psn = _INNER.unpack_from(held, inner)
        if protocol != _UDP:
            raise NotRdma
        self.dst: bytes = dst
        self.ev: int = label << 16 | port
        self.opcode: int = opcode
        self.qp: int = qp & codes.PSN_MASK
        self.psn: int = psn & codes.PSN_MASK
        self.is_write = self.opcode & _OPERATION in _WRITES
        self.is_ack = self.opcode & _OPERATION == codes.ACK & _OPERATION
        self.marked = held[_ETHERNET_BYTES + 1] >> 4 & 3 == _CE
        # A switch that trims leaves the UDP length as it was.
        self.trimmed: bool = self.is_write and inner + _IPV6_BYTES + udp_length > length

    def read(self, header: Struct) -> tuple[int, ...]:
        """Unpacks the header that follows the BTH."""
        self._require(self._after_bth + header.size)
        return header.unpack_from(self._held, self._after_bth)

    def is_same_copy(self, other: "Frame") -> bool:
        """Compares what neither a mark nor a trim changes, which takes in the timestamp."""
        mine, theirs = self._identity(), other._identity()
        return self.ev == other.ev and mine[: len(theirs)] == theirs[: len(mine)]

    def _identity(self) -> bytes:
        return self._held[self._after_bth - _BTH_BYTES : self._after_bth + _IDENTIFYING_BYTES]

    def _require(self, size: int) -> None:
        if self.length < size:
            raise NotRdma
        if len(self._held) < size:
            raise HeaderNotCaptured(len(self._held))
