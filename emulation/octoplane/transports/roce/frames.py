"""RoCEv2 on the wire: Ethernet, IPv6, UDP, InfiniBand's transport headers and the ICRC."""

from struct import Struct
from typing import Final

from octoctl.routing import dscp
from octoctl.routing.usid import mac, nic_address_bytes
from octoplane.wire import icrc
from octoplane.wire.codes import DEFAULT_PKEY, PSN_MASK, UDP_PORT
from octoplane.wire.path_header import HOP_LIMIT

WRITE_FIRST: Final = 0x06
WRITE_MIDDLE: Final = 0x07
WRITE_LAST: Final = 0x08
WRITE_LAST_IMMEDIATE: Final = 0x09
WRITE_ONLY: Final = 0x0A
WRITE_ONLY_IMMEDIATE: Final = 0x0B
ACK: Final = 0x11
CNP: Final = 0x81

# AETH syndromes, beside those in wire/codes.py. The first asks for a wait of 10 µs.
SYNDROME_NOT_READY: Final = 0x21
SYNDROME_SEQUENCE_ERROR: Final = 0x60

# The usual choice, since its top three bits give priority 3, the one that PFC pauses.
DATA_DSCP: Final = 26

RETH: Final = Struct("!QII")  # va, rkey, dmalen
WORD: Final = Struct("!I")  # an immediate, or an AETH

# IPv6's first word and length, what never changes, UDP's length, and the BTH.
_HEADERS: Final = Struct("!14sIH38sHxxBBHII")
DATA_OVERHEAD_BYTES: Final = _HEADERS.size + 4

_DATA_WORD: Final = 6 << 28 | DATA_DSCP << 22 | 2 << 20  # ECN-capable
_CONTROL_WORD: Final = 6 << 28 | dscp.CONTROL << 22
_BECN: Final = 0x40 << 24
_ACK_REQUEST: Final = 1 << 31
_ADDRESSES: Final = Struct("!BB16s16sHH")
_UDP: Final = 17


class Framer:
    """Makes the frames that one QP sends by one port. `gateway` is its first switch's uSID."""

    __slots__ = ("_addresses", "_ethernet", "_peer_qp")

    def __init__(
        self, *, src: int, dst: int, peer_qp: int, source_port: int, plane: int, gateway: int
    ) -> None:
        own_mac = mac(1 << 32 | plane << 24 | src)
        self._ethernet = (mac(gateway) << 64 | own_mac << 16 | 0x86DD).to_bytes(14, "big")
        ends = (nic_address_bytes(number) for number in (src, dst))
        self._addresses = _ADDRESSES.pack(_UDP, HOP_LIMIT, *ends, source_port, UDP_PORT)
        self._peer_qp = peer_qp

    def data(self, opcode: int, psn: int, ack_request: bool, body: bytes) -> bytes:
        """`body` is all that follows the BTH, unpadded."""
        word = psn & PSN_MASK | (_ACK_REQUEST if ack_request else 0)
        return self._frame(_DATA_WORD, opcode, self._peer_qp, word, body)

    def ack(self, psn: int, syndrome: int, msn: int) -> bytes:
        aeth = WORD.pack(syndrome << 24 | msn & PSN_MASK)
        return self._frame(_CONTROL_WORD, ACK, self._peer_qp, psn & PSN_MASK, aeth)

    def cnp(self) -> bytes:
        return self._frame(_CONTROL_WORD, CNP, _BECN | self._peer_qp, 0, bytes(16))

    def _frame(self, first_word: int, opcode: int, qp: int, psn: int, body: bytes) -> bytes:
        if pad := -len(body) % 4:
            body += bytes(pad)
        length = 8 + 12 + len(body) + 4
        headers = _HEADERS.pack(
            self._ethernet, first_word, length, self._addresses, length,
            opcode, pad << 4, DEFAULT_PKEY, qp, psn,
        )  # fmt: skip
        return b"".join((headers, body, icrc.compute(headers, 14, body)))
