"""Idle time costs few probes and samples, and hides no fault."""

import pytest

from benchmarks.clustermapper import named
from octoctl.control.clustermapper.fast_forward import FastForward
from octoplane import Lab
from octoplane.records.event_log import read_events
from tests.support import events_of, run, write

MAPPED = {"fabric": {"planes": 1}, "clustermapper": True}
LINK = ["p0-t0-0", "p0-t1-1"]
SILENT = {"kind": "blackhole", "switch": "p0-t1-1"}
LOSSY = {"kind": "loss", "link": LINK, "rate": "20%"}


def wire_bytes(events):
    return sum([event for event in events if "wire_bytes" in event][-1]["wire_bytes"])


def with_and_without_pauses(monkeypatch, experiment):
    paused = experiment()
    monkeypatch.setattr(FastForward, "spare_ps", lambda *_, **__: 0)
    return paused, experiment()


@pytest.mark.parametrize("fault", [SILENT, LOSSY], ids=["silent", "lossy"])
def test_a_fault_in_idle_time_is_found_and_cleared_as_with_no_pause(monkeypatch, fault):
    faults = [{**fault, "at": "2003us", "for": "2ms"}]
    paused, plain = with_and_without_pauses(
        monkeypatch, lambda: run(**MAPPED, workload=[write("64KiB", at="6ms")], faults=faults)
    )
    (found,), (wanted,) = paused["diagnosis"], plain["diagnosis"]
    assert named([found]) == named([wanted])
    assert found["at_us"] == wanted["at_us"]
    assert 4003 < found["cleared_us"] < 4400
    assert fault is LOSSY or found == wanted
    assert paused["flows"] == plain["flows"]
    assert wire_bytes(paused["events"]) < wire_bytes(plain["events"]) / 2


def test_a_fault_injected_after_a_sleep_is_found_as_with_no_pause(monkeypatch, tmp_path_factory):
    def diagnoses():
        out = tmp_path_factory.mktemp("lab")
        with Lab(MAPPED, backend="virtual", out=out) as lab:
            lab.sleep("1777us")
            lab.inject(SILENT)
            lab.sleep("100us")
        return [event.to_json() for event in read_events(out) if event.name == "diagnosis"]

    paused, plain = with_and_without_pauses(monkeypatch, diagnoses)
    assert paused == plain != []


def test_slight_loss_is_probed_for_until_it_is_found():
    faults = [{**LOSSY, "rate": "0.2%", "at": "1ms"}]
    result = run(**MAPPED, workload=[write(0, at="10s")], faults=faults)
    assert named(result["diagnosis"]) == [{"link": LINK}]


@pytest.mark.parametrize("faults", [[], [SILENT], [LOSSY]], ids=["healthy", "silent", "lossy"])
def test_a_minute_of_idle_time_holds_few_probes_and_samples(faults):
    def after(time):
        return run(**MAPPED, workload=[write(0, at=time)], faults=faults)

    minute = after("60s")
    assert wire_bytes(minute["events"]) < 2 * wire_bytes(after("2ms")["events"])
    assert len(events_of(minute, "sample")) < 250
