from collections import Counter

from octoctl.model.paths import ev_value
from octoctl.model.units import US
from octoplane.transports.mrc.endpoint import Endpoint
from octoplane.transports.mrc.ev import EvState
from octoplane.wire import codes
from octoplane.wire.packet import Packet
from tests.transports.mrc.pair import Pair, dropping, is_data, perfect, with_class

DATA = bytes(256 * 1200)


def sending(channel=perfect, **options):
    pair = Pair(channel, **options)
    pair.post(DATA, pair.target(len(DATA))[1])
    return pair


def evs_used(pair, after=0, before=10**12):
    return Counter(Packet(f).ev for t, f in pair.sent if after <= t < before and is_data(f))


def states(pair):
    return pair.qps[0].requester.evs.states(pair.now)


def changes(pair):
    return [(event.ev, event.state) for event in pair.events("ev")]


def test_packets_are_spread_equally_over_planes_and_evs():
    used = evs_used(sending(planes=4, paths=8, evs=12).run())
    assert Counter(ev >> 16 for ev in used) == {0: 3, 1: 3, 2: 3, 3: 3}
    assert max(used.values()) - min(used.values()) <= 2


def test_a_marked_ev_is_skipped_and_stays_good():
    hot = ev_value(0, 0)
    pair = sending(
        lambda f: perfect(with_class(f, ecn=3) if is_data(f) and Packet(f).ev == hot else f)
    )
    used = evs_used(pair.run())
    assert used[hot] < 0.6 * used[ev_value(0, 1)]
    assert set(changes(pair)) == {(hot, "SKIP")}
    assert set(states(pair).values()) == {EvState.GOOD}


def test_a_dead_ev_is_replaced_in_its_plane_and_comes_back_by_probes():
    dead = set()
    pair = sending(dropping(lambda packet: packet.ev in dead), paths=8, evs=4)
    before = states(pair)
    victim = next(ev for ev in before if ev >> 16 == 1)
    dead.add(victim)
    pair.run(60 * US)
    (retired, _), (backup, _) = changes(pair)
    assert (retired, backup >> 16, backup in before) == (victim, 1, False)
    assert states(pair)[victim] is EvState.ASSUMED_BAD
    assert victim not in evs_used(pair, after=25 * US)
    dead.clear()
    pair.run()
    assert states(pair) == before
    probes = [t for t, f in pair.sent if Packet(f).opcode == codes.PROBE and Packet(f).ev == victim]
    assert len([t for t in probes if t >= 60 * US]) == 3
    assert pair.errors == [None]


def test_answers_leave_a_reverse_path_that_is_dead_one_way():
    def answer_on_dead_path(packet):
        return packet.src[-1] == 1 and packet.ev == ev_value(0, 0)

    pair = sending(dropping(answer_on_dead_path), sack_every=1).run()
    sacks = [(t, Packet(f)) for t, f in pair.sent if Packet(f).opcode == codes.SACK]
    lost = [t for t, sack in sacks if answer_on_dead_path(sack)]
    assert pair.errors == [None]
    assert 0 < len(lost) < 0.6 * len(sacks) / 4
    assert pair.nics[0].counters.retransmits == 0


def test_a_write_completes_when_each_direction_has_a_different_single_path():
    only = {0: ev_value(0, 1), 1: ev_value(1, 0)}
    pair = Pair(dropping(lambda packet: packet.ev != only[packet.src[-1]]))
    pair.post(DATA[:20_000], pair.target(20_000)[1])
    assert pair.run(50_000 * US).errors == [None]


def test_the_peer_stops_using_a_port_that_is_down_and_resumes_after():
    pair = sending().run(20 * US)
    pair.nics[1].now_ps = pair.now
    pair.nics[1].set_carrier(0, False)
    pair.run(80 * US)
    pair.nics[1].now_ps = pair.now
    pair.nics[1].set_carrier(0, True)
    pair.run()
    assert {ev >> 16 for ev in evs_used(pair, 25 * US, 80 * US)} == {1}
    assert {ev >> 16 for ev in evs_used(pair, 85 * US)} == {0, 1}


def test_port_status_expires_if_the_news_of_repair_is_lost():
    pair = Pair()
    pair.nics[1].set_carrier(0, False)
    pair.run(10 * US)
    pair.channel = lambda frame: []
    pair.run(400 * US)
    assert [event.planes_down for event in pair.events("port_status")] == [[0], []]


def test_a_denied_ev_carries_nothing_until_it_is_allowed():
    pair = sending()
    Endpoint.of(pair.nics[0]).set_denylist(1, {ev_value(1, 1)})
    pair.run(50 * US)
    assert states(pair)[ev_value(1, 1)] is EvState.DENIED
    assert ev_value(1, 1) not in evs_used(pair)
    Endpoint.of(pair.nics[0]).set_denylist(1, set())
    assert ev_value(1, 1) in evs_used(pair.run())
