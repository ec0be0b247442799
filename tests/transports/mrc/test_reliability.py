import random
from itertools import pairwise

import pytest
from scapy.layers.inet import UDP

from octoctl.model.units import US
from octoctl.routing import dscp
from octoplane.transports.mrc.sack import Arrivals
from octoplane.wire import codes
from octoplane.wire.layers import BTH, METH, NETH, RETH, SETH
from octoplane.wire.packet import Packet
from tests.transports.mrc.pair import ONE_WAY, Pair, dropping, is_data, perfect, with_class

DATA = random.Random(1).randbytes(256 * 200)
WRITES = range(codes.WRITE_FIRST, codes.WRITE_ONLY_IMMEDIATE + 1)


def written(pair, data=DATA):
    region, rkey = pair.target(len(data))
    pair.post(data, rkey)
    pair.run()
    assert pair.errors == [None]
    assert region.data == data
    return region


def first_copy_of(psn):
    return lambda p: p.opcode in WRITES and p.psn == psn and not p.flags & codes.FLAG_RETRANSMITTED


def test_every_packet_describes_its_own_place_and_the_psn_wraps():
    pair = Pair(first_psn=0xFFFFFF)
    written(pair, DATA[:601])
    packets = pair.packets(*WRITES)
    assert [(p[BTH].opcode, p[BTH].psn, p[BTH].pad) for p in packets] == [
        (0xC6, 0xFFFFFF, 0),
        (0xC7, 0, 0),
        (0xC8, 1, 3),
    ]
    assert [(p[RETH].va, p[RETH].dmalen) for p in packets] == [(0, 601), (256, 601), (512, 601)]


def test_a_late_packet_does_not_hold_up_the_placement_of_others():
    pair = Pair(lambda f: [(ONE_WAY + US * (is_data(f) and Packet(f).psn == 0), f)])
    region = written(pair, DATA[:1024])
    assert region.writes == [256, 512, 768, 0]
    assert pair.nics[0].counters.retransmits == 0


@pytest.mark.parametrize("psn", [0, 50, 199])
def test_only_the_lost_packet_is_sent_again_and_before_the_timeout(psn):
    pair = Pair(dropping(first_copy_of(psn)))
    written(pair)
    (event,) = pair.events("retransmit")
    assert (event.psn, event.cause) == (psn, "SACK")
    assert event.ev != event.lost_ev
    assert pair.nics[0].counters.timeouts == 0


def test_a_trim_draws_a_nack_with_the_original_length_and_retires_no_ev():
    def trim(frame):
        hit = first_copy_of(7)(Packet(frame))
        return perfect(with_class(frame, dscp.TRIMMED_LASTHOP)[:138] if hit else frame)

    pair = Pair(trim)
    written(pair)
    (nack,) = pair.packets(codes.NACK)
    assert (nack[NETH].reason, nack[NETH].nack_psn, nack[UDP].len) == (2, 7, 8 + 36 + 256 + 4)
    assert [event.cause for event in pair.events("retransmit")] == ["TRIMMED_LASTHOP"]
    assert pair.events("ev") == []


def test_a_sack_alone_never_completes_a_write():
    pair = Pair(dropping(lambda packet: packet.opcode == codes.ACK))
    region, rkey = pair.target(10)
    pair.post(DATA[:10], rkey)
    pair.run()
    assert region.data == DATA[:10]
    assert pair.errors == ["retry limit exceeded: no progress in 10 timeouts"]


def test_a_lost_final_ack_is_asked_for_again():
    lost = []
    pair = Pair(dropping(lambda p: p.opcode == codes.ACK and not lost and not lost.append(p)))
    written(pair)
    assert lost
    assert pair.nics[0].counters.retransmits == 0


def test_timeouts_are_linear_then_double_then_fail_the_qp():
    pair = Pair(lambda frame: [], linear_retries=2, exponential_retries=2)
    pair.post(b"a", 1)
    pair.post(b"b", 1)
    pair.run()
    times = [0, *(event.time_ps for event in pair.events("timeout") + pair.events("qp_error"))]
    assert [round((b - a) / 65_536_000, 2) for a, b in pairwise(times)] == [1, 1, 1, 2, 4]
    pair.post(b"c", 1)
    assert pair.errors[0].startswith("retry limit exceeded")
    assert pair.errors[1:] == ["flushed: the QP is in error"] * 2


def test_the_sender_stays_within_the_responders_psn_range():
    pair = Pair(dropping(lambda p: p.opcode in WRITES and p.psn == 0), mpr=1)
    pair.post(DATA, pair.target(len(DATA))[1])
    pair.run(300 * US)
    assert max(packet[BTH].psn for packet in pair.packets(*WRITES)) == 127


@pytest.mark.parametrize(("wrong_key", "address"), [(1, 0), (0, 1), (0, 2**64 - 256)])
def test_a_bad_key_or_address_fails_that_write_after_completing_those_before(wrong_key, address):
    pair = Pair(dropping(first_copy_of(0)))
    (good, good_key), (bad, bad_key) = pair.target(1000), pair.target(200)
    pair.post(DATA[:1000], good_key)
    pair.post(DATA[:200], bad_key + wrong_key, address)
    pair.post(DATA[:10], good_key)
    pair.run()
    assert pair.errors == [None, "remote access error", "flushed: the QP is in error"]
    assert (good.data, bad.writes) == (DATA[:1000], [])


def test_immediates_wait_for_all_earlier_data_and_come_in_order():
    pair = Pair(dropping(first_copy_of(1)))
    region, rkey = pair.target(2000)
    pair.qps[1].post_receives(2)
    pair.post(DATA[:1000], rkey)
    pair.post(DATA[:10], rkey, 1000, immediate=7)
    pair.post(b"", 0, immediate=8)
    pair.run(10 * US)
    assert (1000 in region.writes, pair.immediates) == (True, [])
    pair.run()
    assert pair.immediates == [7, 8]
    assert [(p[METH].msn, p[METH].rqmsn) for p in pair.packets(0xCB)] == [(1, 0), (2, 1)]


def test_an_immediate_with_no_posted_receive_is_fatal():
    pair = Pair()
    pair.post(b"", 0, immediate=1)
    assert pair.run().errors == ["remote operational error"]


@pytest.mark.parametrize(
    ("allowed", "errors"), [(2, [None] * 3), (3, [None, None, "invalid request"])]
)
def test_too_many_immediates_in_flight_are_held_back_or_refused(allowed, errors):
    late_first = lambda f: [(ONE_WAY + US * first_copy_of(0)(Packet(f)), f)]  # noqa: E731
    pair = Pair(late_first, max_immediates=allowed, far={"max_immediates": 2})
    pair.qps[1].post_receives(3)
    pair.post(b"", 0)
    for value in range(3):
        pair.post(b"", 0, immediate=value)
    assert pair.run().errors[1:] == errors


def test_a_sack_comes_every_four_packets_and_echoes_the_ev():
    pair = Pair()
    written(pair, DATA[: 256 * 16])
    evs = [Packet(bytes(packet)).ev for packet in pair.packets(*WRITES)]
    sacks = [(sack[SETH].cack_psn, sack[SETH].entropy) for sack in pair.packets(codes.SACK)]
    assert sacks == [(psn, evs[psn]) for psn in (3, 7, 11, 15)]


def test_the_bitmap_tells_the_oldest_news_first():
    arrivals = Arrivals(406)
    for seq in range(407, 800):
        arrivals.add(seq, reported=seq != 673)
    while arrivals.next_bitmap()[0] + 405 + 63 < 799:
        pass
    assert arrivals.next_bitmap() == (799 - 63 - 405, 2**64 - 1)
    late = Arrivals(406)
    late.add(799, reported=True)
    for _ in range(8):
        late.next_bitmap()
    late.add(673, reported=False)
    assert late.next_bitmap() == (268, 1)
