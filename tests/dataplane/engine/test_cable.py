import random

import pytest
from scapy.utils import RawPcapNgReader

from octoctl.model.fabric import End, Wire
from octoctl.model.units import MS, US
from octoplane.dataplane.engine.core import Engine
from octoplane.transports.bth import BTH
from tests.dataplane.engine.frames import collect
from tests.dataplane.switch.corpus import frame

DATA = frame([1], payload=bytes(4096))


def cable(seed=1, capture_fd=None):
    engine = Engine(seed, capture_fd)
    engine.set_header(BTH)
    wire = Wire(0, End("a", 0, 0), End("b", 0, 0), 10**11, US)
    engine.add_wire(wire, engine.add_port(), engine.add_port())
    return engine


def arrivals(engine):
    engine.run(10 * MS)
    times = []
    while batch := collect(engine, 10 * MS):
        times += [time for time, _, _ in batch]
    return times


def test_a_frame_takes_its_serialisation_and_the_delay():
    engine = cable()
    engine.inject([(5, 0, DATA)])
    assert arrivals(engine) == [5 + 340_960 + US]


def test_a_cut_kills_frames_in_flight_and_overlapping_cuts_both_hold():
    engine = cable()
    engine.inject([(n * US, 0, DATA) for n in (0, 2, 4, 6)])
    engine.run(US)
    engine.impair(0, [0], 1.0)
    engine.impair(1, [0], 1.0)
    engine.run(3 * US)
    engine.restore(0)
    engine.run(5 * US)
    engine.restore(1)
    assert arrivals(engine) == [7 * US + 340_960]
    assert engine.wire_totals() == [(4, 4 * len(DATA), 3)]
    assert engine.outage_totals() == [(2, 2, 2 * US, 6 * US), (2, 2, 4 * US, 6 * US)]
    assert [loss.time_ps for loss in engine.take_losses()] == [US, 2 * US, 4 * US]


def test_loss_follows_its_rate_and_the_seed():
    def survivors(seed):
        engine = cable(seed)
        engine.impair(0, [0], 0.2)
        engine.inject([(n * US, 0, bytes(60)) for n in range(5000)])
        return arrivals(engine)

    assert survivors(1) == survivors(1) != survivors(2)
    assert 3900 < len(survivors(1)) < 4100


def test_the_capture_holds_killed_frames_in_nanoseconds_on_a_named_interface(tmp_path):
    with (tmp_path / "c.pcapng").open("wb") as file:
        engine = cable(capture_fd=file.fileno())
        engine.impair(0, [0], 1.0)
        engine.inject([(1_234_000, 0, DATA)])
        assert arrivals(engine) == []
        engine.close()
    with RawPcapNgReader(str(tmp_path / "c.pcapng")) as reader:
        ((data, about),) = list(reader)
    assert (data, about.ifname, about.tsresol, about.tslow) == (DATA, b"a>b", 10**9, 1234)


@pytest.mark.parametrize("span_ps", [1000, US, 50 * US])
def test_thousands_of_frames_on_many_wires_arrive_in_order_of_time(span_ps):
    rng, engine, wires = random.Random(span_ps), Engine(1), 500
    delays = [rng.randrange(1, 4 * US) for _ in range(wires)]
    for index, delay_ps in enumerate(delays):
        wire = Wire(index, End("a", index, 0), End("b", index, 0), 10**11, delay_ps)
        engine.add_wire(wire, engine.add_port(), engine.add_port())
    sent = [(rng.randrange(span_ps), rng.randrange(wires)) for _ in range(3000)]
    engine.inject([(time_ps, 2 * wire, DATA) for time_ps, wire in sent])
    assert arrivals(engine) == sorted(time_ps + 340_960 + delays[wire] for time_ps, wire in sent)
