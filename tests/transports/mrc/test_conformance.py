"""Requirements of MRC 1.0, by its section numbers."""

import random
from collections import Counter

import pytest

from octoctl.model.paths import ev_value
from octoctl.model.units import US
from octoctl.routing import dscp
from octoplane.nic.memory import Buffer
from octoplane.nic.queue_pair import WriteRequest
from octoplane.wire import codes, formats
from octoplane.wire.layers import AETH, SETH, CCState
from octoplane.wire.packet import Packet
from octoplane.wire.path_header import PathHeader
from tests.transports.mrc.pair import ONE_WAY, QP, Pair, dropping, is_data, perfect, with_class


def deliver(pair, to, transport, payload=b""):
    """Hand a NIC a packet from the other, made by the test."""
    header = PathHeader(src=1 - to, dst=to, ev=ev_value(0, 0), usids=(1,), udp_port=4791)
    nic = pair.nics[to]
    nic.receive(pair.now, nic.ports[0], header.frame(dscp.TRIMMABLE, transport, payload))


def request(opcode, psn, flags=0):
    return formats.data(opcode, 0, QP, flags, psn, 0, psn, 0, 1, 0, 0, 0)


def write_back(pair, rkey):
    pair.nics[1].now_ps = pair.now
    pair.qps[1].post_write(WriteRequest(99, Buffer(b"back"), 0, 4, rkey, 0), pair.now)
    pair.run(pair.now + 5000 * US)


def trimming(condition):
    def channel(frame):
        hit = is_data(frame) and condition(Packet(frame))
        return perfect(with_class(frame, dscp.TRIMMED_LASTHOP)[:138] if hit else frame)

    return channel


def test_6_3_3_an_error_in_the_responder_stops_its_requester():
    pair = Pair()
    region = Buffer(4)
    pair.post(b"", 0, immediate=1)
    write_back(pair.run(), pair.nics[0].register(region))
    assert pair.errors == ["remote operational error", "flushed: the QP is in error"]
    assert region.read(0, 4) == bytes(4)


def test_7_4_4_an_error_in_the_requester_stops_its_responder():
    pair = Pair(lambda frame: [])
    region = Buffer(4)
    pair.post(b"a", 1)
    pair.run().channel = perfect
    write_back(pair, pair.nics[0].register(region))
    assert [error.startswith("retry limit exceeded") for error in pair.errors] == [True, True]
    assert region.read(0, 4) == bytes(4)


@pytest.mark.parametrize("seed", range(3))
def test_7_4_5_sacks_cause_at_most_one_resend_of_a_packet(seed):
    rng = random.Random(seed)
    pair = Pair(lambda frame: [] if is_data(frame) and rng.random() < 0.2 else perfect(frame))
    pair.post(bytes(256 * 1000), pair.target(256 * 1000)[1])
    assert pair.run(50_000 * US).errors == [None]
    resends = pair.events("retransmit")
    fast = Counter(resend.psn for resend in resends if resend.cause != "timeout")
    assert max(fast.values()) == 1
    assert any(resend.psn in fast for resend in resends if resend.cause == "timeout")


def test_7_5_2_a_sack_follows_when_all_before_each_ack_request_has_arrived():
    pair = Pair(lambda frame: [], sack_every=32)
    for psn in (3, 1, 0, 2):
        deliver(pair, 1, request(codes.WRITE_ONLY, psn, codes.FLAG_ACK_REQUEST * (psn % 2)))
    sacks = pair.run().packets(codes.SACK)
    assert [sack[SETH].cack_psn for sack in sacks] == [0xFFFFFF, 0xFFFFFF, 1, 3]


@pytest.mark.parametrize("opcode", [0xC4, 0xCC, 0xD3, 0xDF], ids=["send", "read", "atomic", "none"])
def test_6_3_5_an_unsupported_opcode_draws_a_nak_after_the_writes_before_it(opcode):
    pair = Pair(lambda frame: [])
    deliver(pair, 1, request(opcode, 1))
    assert pair.run(US).packets(codes.ACK) == []
    deliver(pair, 1, request(codes.WRITE_ONLY, 0))
    (nak,) = pair.run().packets(codes.ACK)
    assert (nak.psn, nak[AETH].syndrome, nak[AETH].msn) == (1, codes.SYNDROME_INVALID_REQUEST, 1)
    assert len(pair.events("qp_error")) == 1


@pytest.mark.parametrize("psn", [0, 150, 5000], ids=["settled", "in flight", "never sent"])
def test_table_7_3_an_unexpected_event_fails_the_qp_at_once(psn):
    pair = Pair()
    pair.post(bytes(256 * 400), pair.target(256 * 400)[1])
    pair.run(20 * US)
    deliver(pair, 0, formats.nack(QP, QP, 0, codes.NACK_UNEXP_EVENT, 0, psn, 0xABCD))
    assert pair.errors == ["remote operational error: NACK UNEXP_EVENT"]


def test_7_4_4_nacks_count_toward_the_retry_limit():
    pair = Pair(trimming(lambda packet: True), linear_retries=2, exponential_retries=1)
    pair.post(b"a", pair.target(1)[1])
    assert pair.run().errors == ["retry limit exceeded: NACK TRIMMED_LASTHOP"]
    assert pair.nics[0].counters.retransmits == 3


def test_the_last_retry_cannot_be_trimmed_so_congestion_fails_no_qp():
    pair = Pair(trimming(lambda packet: packet.dscp != dscp.NO_TRIM))
    pair.post(b"a", pair.target(1)[1])
    assert pair.run().errors == [None]
    assert pair.nics[0].counters.retransmits == 7 + 2


@pytest.mark.parametrize("flow_control", [True, False])
def test_7_5_1_the_penalty_tells_of_a_backlog_and_can_be_turned_off(flow_control):
    first_copies = trimming(lambda packet: not packet.flags & codes.FLAG_RETRANSMITTED)
    pair = Pair(first_copies, responder_flow_control=flow_control)
    pair.post(bytes(256 * 20), pair.target(256 * 20)[1])
    penalties = {sack[CCState].rcv_cwnd_pen for sack in pair.run().packets(codes.SACK)}
    assert (pair.errors, max(penalties)) == ([None], flow_control)


def ev_probes(pair):
    return len(pair.packets(codes.ENDPOINT_REQUEST))


def test_an_ev_is_probed_only_while_no_data_goes_that_way():
    size = 256 * 2000
    one_way, both_ways = Pair(), Pair()
    for pair in (one_way, both_ways):
        pair.post(bytes(size), pair.target(size)[1])
    rkey = both_ways.nics[0].register(Buffer(size))
    both_ways.qps[1].post_write(WriteRequest(99, Buffer(size), 0, size, rkey, 0), 0)
    assert (one_way.run().errors, both_ways.run().errors) == ([None], [None, None])
    assert ev_probes(both_ways) == 0 < ev_probes(one_way) <= 2000 // 37


def test_an_ev_that_keeps_failing_is_held_down_for_longer_each_time():
    bad = ev_value(1, 1)
    pair = Pair(dropping(lambda packet: packet.ev == bad and is_data(packet.frame)))
    pair.post(bytes(256 * 12_000), pair.target(256 * 12_000)[1])
    times = [event.time_ps for event in pair.run().events("ev") if event.ev == bad]
    outs_us = [(back - gone) // US for gone, back in zip(times[::2], times[1::2], strict=False)]
    assert pair.errors == [None]
    # The first is the round trips of three probes. Later ones end with an answer.
    assert outs_us[0] == 3 * 2 * ONE_WAY // US
    assert [out // 20 * 20 for out in outs_us[1:5]] == [80, 160, 320, 640]


def test_an_idle_nic_sends_little_about_a_standing_fault():
    dead = ev_value(1, 1)
    pair = Pair(dropping(lambda packet: packet.ev == dead), planes=3)
    pair.post(bytes(256 * 200), pair.target(256 * 200)[1])
    pair.nics[1].set_carrier(2, False)
    busy = len(pair.run(1000 * US).sent)
    pair.run(10_000_000 * US)
    assert len(pair.sent) - busy < 1000
    assert [event.planes_down for event in pair.events("port_status")] == [[2]]
