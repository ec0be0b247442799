"""The per-packet path against Scapy, and Scapy's layers against literal bytes."""

from ipaddress import IPv6Address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scapy.layers.inet import UDP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrSegmentRouting
from scapy.layers.l2 import Ether
from scapy.packet import Raw

from octoctl.routing import dscp
from octoplane.wire import codes, formats
from octoplane.wire.layers import (
    AETH,
    BTH,
    EETH,
    ERTH,
    METH,
    NETH,
    PETH,
    RETH,
    SETH,
    TSETH,
    CCState,
)
from octoplane.wire.packet import Packet, Rejected
from octoplane.wire.path_header import PathHeader

few = settings(max_examples=30)


def bits(width):
    return st.integers(0, (1 << width) - 1)


def address(usids):
    groups = [0xFCBB, 0xBB00, *usids, *[0] * (6 - len(usids))]
    return str(IPv6Address(":".join(f"{group:x}" for group in groups)))


def by_scapy(usids, traffic_class, transport, ev=0x3C001):
    tc = traffic_class << 2 | (0 if traffic_class == dscp.CONTROL else 2)
    shared = {"tc": tc, "fl": ev >> 16, "hlim": 255, "src": "fd00::1:5"}
    first, *later = [address(usids[n : n + 6]) for n in range(0, len(usids), 6)]
    packet = Ether(src="02:01:03:00:00:05", dst=f"02:00:00:00:{usids[0] >> 8:x}:{usids[0] & 255:x}")
    packet /= IPv6(dst=first, **shared)
    if later:
        packet /= IPv6ExtHdrSegmentRouting(addresses=later[::-1], segleft=len(later))
    packet /= IPv6(dst="fd00::1:9", **shared) / UDP(sport=ev & 0xFFFF, dport=4791, chksum=0)
    return bytes(packet / transport)


def by_template(usids, traffic_class, transport, payload=b""):
    header = PathHeader(src=5, dst=9, ev=0x3C001, usids=tuple(usids), udp_port=4791)
    return header.frame(traffic_class, transport, payload)


@few
@given(
    st.lists(st.integers(1, 0xFFFF), min_size=2, max_size=20),
    st.binary(max_size=300),
    st.tuples(bits(24), bits(24), bits(16), bits(16), bits(16), bits(64), bits(32), bits(32)),
    st.booleans(),
)
def test_data_packets_equal_scapys(usids, data, numbers, again):
    dqp, psn, rqmsn, msn, timestamp, va, rkey, dmalen = numbers
    pad = -len(data) % 4
    flags = codes.FLAG_RETRANSMITTED if again else codes.FLAG_ACK_REQUEST
    headers = formats.data(0xC8, pad, dqp, flags, psn, rqmsn, msn, timestamp, 1, va, rkey, dmalen)
    frame = by_template(usids, dscp.TRIMMABLE, headers, data + bytes(pad))
    assert frame == by_scapy(
        usids,
        dscp.TRIMMABLE,
        BTH(opcode=0xC8, pad=pad, dqp=dqp, psn=psn, ts=1, rtx=again, ackreq=not again)
        / METH(rqmsn=rqmsn, msn=msn)
        / TSETH(timestamp=timestamp)
        / RETH(va=va, rkey=rkey, dmalen=dmalen)
        / Raw(data + bytes(pad)),
    )
    packet = Packet(frame)
    assert (packet.qp, packet.psn, packet.ev) == (dqp, psn, 0x3C001)
    assert frame[packet.start + formats.DATA_TIMED.size : packet.end] == data
    assert Ether(frame)[RETH].va == va


@few
@given(bits(16), bits(16), bits(24), bits(32), bits(16), bits(64), st.integers(-32768, 32767))
def test_control_packets_equal_scapys(dqp, own, psn, ev, stamp, bitmap, offset):
    ids = {"entropy": ev, "spdcid": dqp, "dpdcid": own}
    pairs = [
        (
            formats.sack(dqp, own, 0x20, 1, True, offset, ev, psn, ~offset, bitmap, stamp, 77, psn),
            BTH(dqp=dqp, psn=psn, rtx=1)
            / SETH(
                m=1,
                pr=1,
                ack_psn_offset=offset,
                cack_psn=psn,
                sack_offset=~offset,
                bitmap=bitmap,
                **ids,
            )
            / CCState(timestamp=stamp, ooo_count=77, rcvd_bytes=psn),
        ),
        (
            formats.nack(dqp, own, 0, 2, ev, psn, stamp),
            BTH(dqp=dqp, psn=psn) / NETH(reason=2, nack_psn=psn, timestamp=stamp, **ids),
        ),
        (formats.ack(dqp, psn, 0x62, own), BTH(dqp=dqp, psn=psn) / AETH(syndrome=0x62, msn=own)),
        (
            formats.probe(dqp, own, stamp >> 1, stamp, 0x8001),
            BTH(dqp=dqp)
            / PETH(probe_id=stamp >> 1, spdcid=own, dpdcid=dqp, timestamp=stamp, tsr=1),
        ),
        (
            formats.endpoint_request(own, 1, ev, stamp),
            BTH(dqp=2, psn=own) / ERTH(op=1, port_mask=ev, timestamp=stamp),
        ),
        (
            formats.endpoint_response(own, 1, stamp),
            BTH(dqp=2, psn=own) / EETH(op=1, timestamp=stamp),
        ),
    ]
    for fast, layers in pairs:
        assert by_template([1, 2], dscp.CONTROL, fast) == by_scapy([1, 2], dscp.CONTROL, layers)


def test_header_sizes_are_the_specifications():
    sizes = {METH: 4, TSETH: 4, RETH: 16, AETH: 4, SETH: 28, CCState: 8, NETH: 20, PETH: 16}
    assert {layer: len(layer()) for layer in sizes} == sizes
    assert (len(ERTH()), len(EETH())) == (16, 36)
    assert formats.DATA_OVERHEAD_BYTES + 4096 + 24 == 4262


def test_bth_flags_lie_where_the_specification_puts_them():
    header = BTH(opcode=0xC6, pad=3, dqp=0x010203, ackreq=1, rtx=1, ts=1, psn=0x0A0B0C, icrc=0)
    assert bytes(header)[:12].hex() == "c630ffff00010203b00a0b0c"


FRAME = by_template([1, 2], dscp.TRIMMABLE, formats.data(0xCA, 0, *[1] * 10), b"data")


def test_the_outer_header_is_optional():
    assert Packet(FRAME[:14] + FRAME[54:]).psn == 1


def test_the_icrc_covers_every_invariant_bit():
    variant = {*range(55, 58), 61, 100, 101, 106}
    for position in sorted(set(range(55, len(FRAME))) - variant):
        with pytest.raises(Rejected):
            Packet(FRAME[:position] + bytes([FRAME[position] ^ 0x10]) + FRAME[position + 1 :])
    for position in variant:
        changed = FRAME[:position] + bytes([FRAME[position] ^ 0x10]) + FRAME[position + 1 :]
        assert Packet(changed).psn == 1


def test_scapy_reads_a_trimmed_packet_to_its_last_byte():
    whole = Ether(by_template([1], dscp.TRIMMED, formats.data(0xC7, 0, *[7] * 10), bytes(4096)))
    assert Ether(bytes(whole)[:138])[RETH].dmalen == 7
