"""The parts of a live lab that work with no `octoplane up`."""

import pytest

from octoctl.fabrics.clos.builder import Clos
from octoctl.model.errors import InputError
from octoctl.model.units import US
from octoplane.lab.live import extcap
from octoplane.lab.live.fidelity import FidelityWatch
from octoplane.lab.live.journal import Journal
from octoplane.lab.live.offline import trace_scenario
from octoplane.lab.live.trace import trace_clos, trace_fabric
from octoplane.lab.run import RunOptions, open_runtime
from octoplane.records.event_log import read_events
from octoplane.records.events import (
    Dark,
    Fault,
    FidelityChanged,
    JobChanged,
    Repair,
    Rewire,
    Sample,
    Start,
)
from octoplane.scenario.plan import make_plan, open_scenario
from tests.support import SLOWDOWN, on


def test_arithmetic_agrees_with_the_graph():
    clos = Clos(2, 260, 3, 2, 10**11, 10**6)
    fabric = clos.build()
    for src, dst, ev in [("0", "519", "1/2"), ("nic515", "NIC2", None), ("2", "3", "0x1c000")]:
        assert trace_clos(clos, src, dst, ev) == trace_fabric(fabric, src, dst, ev)


def test_a_fabric_too_large_to_build_is_traced(tmp_path):
    (tmp_path / "big.yaml").write_text("fabric: {t0: 512, t1: 256, nics_per_t0: 256}")
    hops = trace_scenario("big.yaml", "nic0", "nic131071", "7/255")["hops"]
    assert [(hop["to"], hop["address"]) for hop in hops] == [
        ("p7-t0-0", "fcbb:bb00:a700:c7ff:b7ff:e7ff::"),
        ("p7-t1-255", "fcbb:bb00:c7ff:b7ff:e7ff::"),
        ("p7-t0-511", "fcbb:bb00:b7ff:e7ff::"),
        ("nic131071", "fcbb:bb00:e7ff::"),
    ]


@pytest.mark.parametrize(
    ("dst", "ev", "hint"),
    [("nic4", None, "nic0 to nic3"), ("2", "8/0", "no plane 8"), ("2", "0/2", "no path 2"),
     ("2", "5", "no EV"), ("2", "a/b", "no EV"), ("2", "0/-1", "no path")],
)  # fmt: skip
def test_a_bad_trace_is_named(dst, ev, hint):
    with pytest.raises(InputError, match=hint):
        trace_scenario("live", "nic0", dst, ev)


def samples(count):
    return [Sample(number * US, [0], 0, 0, 0) for number in range(count)]


def test_the_log_is_bounded_and_keeps_what_still_holds(tmp_path):
    journal = Journal(tmp_path, most_bytes=2000)
    start = Start(0, 1, "virtual", None, 1)
    faults = [Fault(0, number, "link_down", "a - b", 1.0, [0]) for number in (0, 1)]
    for event in [start, *faults, Repair(0, 0), *samples(1000)]:
        journal.listen(event)
    journal.close()
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 4200
    events = list(read_events(tmp_path))
    assert events[:2] == [start, faults[1]]
    assert isinstance(events[2], Sample)
    assert events[-1].t_us == 999


def test_rewiring_is_no_news_but_outlives_the_file_that_told_of_it(tmp_path):
    journal = Journal(tmp_path, most_bytes=2000)
    job = JobChanged(0, 0, "running", [0], None)
    for event in [
        Dark(0, 0, "rewire", "a", 1.0, [1, 2]),
        Rewire(0, [1, 2], ["a>b", "b>c"]),
        Repair(0, 0),
        Rewire(0, [2], ["b>a"]),
        job,
        *samples(200),
    ]:
        journal.listen(event)
    journal.close()
    assert list(journal.news) == [job.to_json()]
    assert next(read_events(tmp_path)) == Rewire(0, [1, 2], ["a>b", "b>a"])


@pytest.mark.parametrize("backend", on("native"))
def test_falling_behind_is_logged_once(backend):
    plan, events = make_plan(open_scenario({"fabric": {"planes": 1}}), needs_workload=False), []
    options = RunOptions(backend, SLOWDOWN[backend], listeners=[events.append])
    with open_runtime(plan, options) as runtime:
        watch = FidelityWatch(runtime)
        runtime.worst_late_ps = 100 * US
        for _ in range(2):
            runtime.run(lambda: False, runtime.now_ps + 50 * US)
            watch.check()
        runtime.log.flush()
    (told,) = [event for event in events if isinstance(event, FidelityChanged)]
    assert told.ok is watch.latest.ok is False
    assert told.suggested_slowdown >= 4 * SLOWDOWN[backend]


def test_extcap_goes_into_an_old_configuration_folder_and_starts_no_new_one(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "WIRESHARK_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / ".wireshark").mkdir()
    assert tmp_path / ".wireshark/extcap/octoplane" in extcap.install()
    assert not (tmp_path / ".config").exists()


def test_roce_has_no_ev_to_trace():
    with pytest.raises(InputError, match="only MRC"):
        trace_scenario("roce-incast", "nic0", "nic1", None)
