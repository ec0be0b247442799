"""Timing, asserted on virtual time."""

import gc
import tracemalloc

import pytest

from tests.support import events_of, run, write

UPLINK = ["p0-t0-0", "p0-t1-1"]


def test_a_healthy_write_is_fast_even_and_never_retransmits():
    result = run("write")
    assert result["ok"]
    assert 720 <= result["flows"][0]["goodput_gbps"] <= 749.2
    assert (result["counters"]["data_packets"], result["counters"]["retransmits"]) == (8192, 0)
    assert sum(result["plane_bytes"]) == 32 << 20
    assert max(result["plane_bytes"]) <= 1.02 * min(result["plane_bytes"])


@pytest.mark.parametrize(("dst", "round_trip_us"), [("nic1", 4.7), ("nic2", 9.4)])
def test_one_packet_takes_the_designed_round_trip(dst, round_trip_us):
    result = run(workload=[write("4KiB", dst=dst, at="7us")])
    assert result["finish_us"] - 7 == pytest.approx(round_trip_us, abs=0.06)


def test_a_plane_down_costs_an_eighth():
    result = run("plane-down")
    assert 600 <= result["flows"][0]["goodput_gbps"] <= 673
    assert result["plane_bytes"][7] == 0


@pytest.mark.parametrize("t1", [2, 16])
@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "blackhole", "switch": "p3-t1-1"},
        {"kind": "blackhole", "switch": "p3-t0-1"},
        {"kind": "link_down", "link": UPLINK},
        {"kind": "link_down", "link": UPLINK, "one_way": True},
        {"kind": "switch_reboot", "switch": "p2-t1-0"},
    ],
    ids=lambda fault: "-".join(map(str, fault.values())),
)
def test_a_silent_fault_is_bypassed_within_30us_and_used_again_after_repair(fault, t1):
    faults = [{**fault, "at": "20us", "for": "60us"}]
    result = run(fabric={"t1": t1}, workload=[write("16MiB")], faults=faults)
    (outage,) = result["faults"]
    assert result["ok"]
    assert 4 < outage["bypassed_after_us"] <= 30
    assert 0 < outage["restored_after_us"] <= 60
    assert result["counters"]["retransmits"] == outage["lost_packets"] > 0
    assert len(events_of(result, "lost")) == outage["lost_packets"]


def test_a_one_way_fault_against_the_data_costs_nothing():
    fault = {"kind": "link_down", "link": ["p7-t1-0", "p7-t0-0"], "one_way": True}
    result = run(
        workload=[write("8MiB")], faults=[fault, {**fault, "link": ["p7-t1-1", "p7-t0-0"]}]
    )
    assert result["ok"]
    assert result["counters"]["fault_drops"] > 0
    assert result["faults"][0]["bypassed_after_us"] is None


def test_every_outage_is_listed_even_if_the_run_ends_first():
    flap = {"kind": "link_flap", "link": UPLINK, "down": "20us", "up": "30us", "count": 3}
    faults = run(workload=[write("4MiB")], faults=[{**flap, "at": "10us"}])["faults"]
    assert [(fault["at_us"], fault["began"]) for fault in faults][::2] == [(10, True), (110, False)]


def test_the_same_seed_gives_the_same_log_and_another_seed_does_not(tmp_path):
    def log(name, seed):
        (tmp_path / name).mkdir()
        faults = [{"kind": "loss", "rate": "1%"}]
        run(workload=[write("2MiB")], faults=faults, seed=seed, directory=tmp_path / name)
        return (tmp_path / name / "events.jsonl").read_bytes().split(b"\n", 1)[1]

    assert log("a", 1) == log("b", 1) != log("c", 2)


@pytest.mark.parametrize(
    "fabric",
    [
        {"planes": 1, "t0": 3, "t1": 1, "nics_per_t0": 1},
        {"planes": 4, "link_rate": "200Gb/s", "link_delay": "100ns"},
        {"planes": 2, "link_rate": "10Mb/s", "link_delay": "20ms"},
        {"planes": 16, "t0": 1, "t1": 0, "nics_per_t0": 3},
    ],
    ids=str,
)
def test_other_shapes_and_speeds_run_clean(fabric):
    result = run(fabric=fabric, workload=[write("2MiB")])
    assert result["ok"]
    assert result["counters"]["retransmits"] == 0


@pytest.mark.parametrize("transport", ["mrc", "roce"])
def test_a_finished_run_frees_its_buffers_without_a_collection(transport):
    scenario = {"transport": transport, "workload": [{"kind": "all_reduce", "size": "1MiB"}]}
    run(scenario)  # Loads what stays: modules and caches.
    gc.disable()
    tracemalloc.start()
    try:
        assert run(scenario)["ok"]
        left, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert peak - left > 4 << 20
