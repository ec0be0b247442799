"""Scapy layers for MRC 1.0. Importing this module binds them to UDP port 4791.

The names in `__all__`, and their fields, are public: see docs/api.md.
"""

import struct
import zlib
from functools import cache
from typing import Any

from scapy.fields import (
    BitField,
    ByteField,
    ConditionalField,
    FCSField,
    IntField,
    ShortField,
    SignedShortField,
    XByteEnumField,
    XIntField,
    XLongField,
    XShortField,
)
from scapy.layers.inet import UDP
from scapy.layers.inet6 import IPv6
from scapy.packet import Packet, Raw, bind_bottom_up, bind_layers

from octoctl.routing import dscp
from octoplane.wire import codes

__all__ = [
    "AETH", "BTH", "EETH", "ERTH", "METH", "NETH", "PETH", "RETH", "SETH", "TSETH", "CCState",
    "ImmDt", "bind_udp_port",
]  # fmt: skip


def _timestamp_word() -> list[Any]:
    return [
        ShortField("timestamp", 0),
        BitField("tsr", 0, 1),
        BitField("reserved_ts", 0, 11),
        BitField("ftype", 1, 4),
    ]


def _echoed_ids() -> list[Any]:
    return [XIntField("entropy", 0), ShortField("spdcid", 0), ShortField("dpdcid", 0)]


def _enclosing(layer: Packet, kind: type[Packet]) -> list[Any]:
    """The layers of one kind that hold `layer`, innermost first."""
    found = []
    below = layer.underlayer
    while below is not None:
        if isinstance(below, kind):
            found.append(below)
        below = below.underlayer
    return found


def _is_whole(bth: Packet) -> bool:
    """Whether a packet is untrimmed. Where the trimmed classes have other numbers, a trim shows
    as an outer packet that is shorter than the inner one."""
    headers = _enclosing(bth, IPv6)
    if len(headers) > 1 and 0 < (headers[-1].plen or 0) < (headers[0].plen or 0) + 40:
        return False
    return not headers or headers[-1].tc >> 2 not in (dscp.TRIMMED, dscp.TRIMMED_LASTHOP)


class BTH(Packet):
    """Base transport header. It also holds the ICRC, which is computed when left as None."""

    name = "BTH"
    fields_desc = [
        XByteEnumField("opcode", codes.WRITE_ONLY, codes.OPCODE_NAMES),
        BitField("se", 0, 1),
        BitField("mig", 0, 1),
        BitField("pad", 0, 2),
        BitField("tver", 0, 4),
        XShortField("pkey", codes.DEFAULT_PKEY),
        ByteField("reserved1", 0),
        BitField("dqp", 0, 24),
        BitField("ackreq", 0, 1),
        BitField("reserved2", 0, 1),
        BitField("rtx", 0, 1),
        BitField("ts", 0, 1),
        BitField("reserved3", 0, 4),
        BitField("psn", 0, 24),
        ConditionalField(FCSField("icrc", None, fmt="<I"), _is_whole),
    ]

    def post_build(self, pkt: bytes, pay: bytes) -> bytes:
        whole = pkt + pay
        if self.icrc is not None or not _is_whole(self) or not _enclosing(self, IPv6):
            return whole
        ip, udp = _enclosing(self, IPv6)[0], _enclosing(self, UDP)[0]
        length = 8 + len(whole)
        invariant = IPv6(tc=0xFF, fl=0xFFFFF, plen=length, hlim=0xFF, src=ip.src, dst=ip.dst) / UDP(
            sport=udp.sport, dport=udp.dport, len=udp.len or length, chksum=0xFFFF
        )
        covered = b"\xff" * 8 + bytes(invariant) + whole[:4] + b"\xff" + whole[5:-4]
        return whole[:-4] + struct.pack("<I", zlib.crc32(covered))


class METH(Packet):
    """Message header, on every data packet."""

    name = "METH"
    fields_desc = [ShortField("rqmsn", 0), ShortField("msn", 0)]

    def guess_payload_class(self, payload: bytes) -> type[Packet]:
        return TSETH if any(bth.ts for bth in _enclosing(self, BTH)) else RETH


class TSETH(Packet):
    """Timestamp header."""

    name = "TSETH"
    fields_desc = _timestamp_word()


class RETH(Packet):
    """Where this packet's payload goes. `dmalen` is the length of the whole message."""

    name = "RETH"
    fields_desc = [XLongField("va", 0), XIntField("rkey", 0), IntField("dmalen", 0)]

    def guess_payload_class(self, payload: bytes) -> type[Packet]:
        immediate = (codes.WRITE_LAST_IMMEDIATE, codes.WRITE_ONLY_IMMEDIATE)
        return ImmDt if any(bth.opcode in immediate for bth in _enclosing(self, BTH)) else Raw


class ImmDt(Packet):
    name = "ImmDt"
    fields_desc = [XIntField("value", 0)]


class AETH(Packet):
    """Transport ACK or NAK."""

    name = "AETH"
    fields_desc = [
        XByteEnumField("syndrome", codes.SYNDROME_OK, codes.SYNDROME_NAMES),
        BitField("msn", 0, 24),
    ]


class SETH(Packet):
    """Selective acknowledgement. Bit 0 of `bitmap` is PSN `cack_psn + sack_offset`."""

    name = "SETH"
    fields_desc = [
        BitField("reserved1", 0, 9),
        BitField("m", 0, 2),
        BitField("reserved2", 0, 3),
        BitField("pr", 0, 1),
        BitField("reserved3", 0, 1),
        SignedShortField("ack_psn_offset", 0),
        *_echoed_ids(),
        ByteField("reserved4", 0),
        BitField("cack_psn", 0, 24),
        BitField("cc_type", 0, 4),
        BitField("cc_flags", 0, 4),
        ByteField("mpr", 0),
        SignedShortField("sack_offset", 0),
        XLongField("bitmap", 0),
    ]


class CCState(Packet):
    """Congestion state, after every SETH. `rcvd_bytes` counts 256-byte units."""

    name = "CC_STATE"
    fields_desc = [
        ShortField("timestamp", 0),
        BitField("reserved", 0, 1),
        BitField("ooo_count", 0, 15),
        BitField("restore_cwnd", 0, 1),
        BitField("rcv_cwnd_pen", 0, 7),
        BitField("rcvd_bytes", 0, 24),
    ]


class NETH(Packet):
    """Negative acknowledgement."""

    name = "NETH"
    fields_desc = [
        ShortField("reserved1", 0),
        XByteEnumField("reason", codes.NACK_TRIMMED, codes.NACK_NAMES),
        ByteField("vendor", 0),
        *_echoed_ids(),
        ByteField("reserved2", 0),
        BitField("nack_psn", 0, 24),
        BitField("cc_type", 2, 4),
        BitField("cc_flags", 0, 4),
        ByteField("reserved3", 0),
        ShortField("timestamp", 0),
    ]


class PETH(Packet):
    """Reliability probe."""

    name = "PETH"
    fields_desc = [
        BitField("reserved1", 0, 24),
        ByteField("vendor", 0),
        ShortField("probe_id", 0),
        ShortField("reserved2", 0),
        ShortField("spdcid", 0),
        ShortField("dpdcid", 0),
        *_timestamp_word(),
    ]


class ERTH(Packet):
    """Endpoint request: port status (`op` 0) or EV probe (`op` 1)."""

    name = "ERTH"
    fields_desc = [
        BitField("reserved1", 0, 14),
        BitField("op", 0, 2),
        ByteField("reserved2", 0),
        ByteField("vendor", 0),
        XIntField("port_mask", 0),
        IntField("reserved3", 0),
        *_timestamp_word(),
    ]


class EETH(Packet):
    """Endpoint response."""

    name = "EETH"
    fields_desc = [
        BitField("reserved1", 0, 12),
        BitField("op", 0, 2),
        BitField("reserved2", 0, 210),
        ShortField("timestamp", 0),
        BitField("reserved3", 0, 48),
    ]


@cache
def bind_udp_port(port: int) -> None:
    """Have Scapy dissect MRC on another UDP port too."""
    bind_bottom_up(UDP, BTH, dport=port)


bind_layers(UDP, BTH, dport=codes.UDP_PORT)
for _opcode in range(codes.WRITE_FIRST, codes.WRITE_ONLY_IMMEDIATE + 1):
    bind_bottom_up(BTH, METH, opcode=_opcode)
bind_layers(TSETH, RETH)
bind_layers(BTH, AETH, opcode=codes.ACK)
bind_layers(BTH, ERTH, opcode=codes.ENDPOINT_REQUEST)
bind_layers(BTH, EETH, opcode=codes.ENDPOINT_RESPONSE)
bind_layers(BTH, SETH, opcode=codes.SACK)
bind_layers(SETH, CCState)
bind_layers(BTH, NETH, opcode=codes.NACK)
bind_layers(BTH, PETH, opcode=codes.PROBE)
