"""PFC at one switch, whose links carry 100 Gb/s and delay 1 µs."""

from octoctl.model.units import MS, US, serialisation_ps
from octoctl.routing import dscp
from octoplane.nic.pause import pause_quanta
from tests.dataplane.engine.frames import collect
from tests.dataplane.switch.bench import Bench
from tests.dataplane.switch.corpus import NEXT, OWN, PORTS, frame

DATA = frame([OWN, NEXT[0]], dscp.NO_TRIM)
CONTROL = frame([OWN, NEXT[0]], dscp.CONTROL)
PAUSE = bytes.fromhex("0180c2000001 020000000000 8808 0101 0008 000000000000 ffff").ljust(60, b"\0")
RESUME = PAUSE.replace(b"\xff\xff", bytes(2))
PAUSE_PS = 65535 * 5120


def exchange(sent):
    """Each frame, in and out, as (time, port, frame)."""
    engine = Bench().engine
    for port in range(PORTS):
        engine.set_pause(2 * port, xoff=4, xon=1)
    engine.inject([(time_ps, 2 * port + 1, data) for time_ps, port, data in sent])
    engine.run(MS)
    return [(time_ps, handle // 2, data) for time_ps, handle, data in collect(engine, MS)]


def test_a_pause_holds_data_until_it_runs_out_and_lets_control_by():
    control, data = exchange([(0, 0, PAUSE), (US, 1, DATA), (2 * US, 1, CONTROL)])
    assert control[0] < 5 * US
    on_links_ps = 2 * US + serialisation_ps(60, 10**11) + serialisation_ps(len(DATA), 10**11)
    assert data[0] == PAUSE_PS + on_links_ps


def test_a_resume_releases_data_at_once():
    ((time_ps, _, _),) = exchange([(0, 0, PAUSE), (US, 1, DATA), (50 * US, 0, RESUME)])
    assert 52 * US < time_ps < 53 * US


def test_a_pause_spreads_to_the_port_that_fills_the_queue_and_is_renewed():
    sent = [(0, 0, PAUSE), *[(US, 1, DATA)] * 4, *[(US, 2, DATA)] * 3, (200 * US, 0, RESUME)]
    told = [(t // US, port, pause_quanta(data)) for t, port, data in exchange(sent) if port]
    assert told == [(3, 1, 65535), (170, 1, 65535), (202, 1, 0)]
