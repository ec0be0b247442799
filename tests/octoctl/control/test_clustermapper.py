import pytest

import octoplane
from benchmarks.clustermapper import named, trial
from tests.support import SLOWDOWN, events_of, on, run, write

SMALL = {"planes": 2}


@pytest.mark.parametrize("seed", range(20))
def test_a_single_fault_is_named_and_nothing_else(seed):
    culprit, diagnosis = trial(seed)
    assert named(diagnosis) == [culprit]


def test_a_congested_healthy_fabric_is_not_accused():
    incast = {"kind": "incast", "dst": "nic0", "size": "1MiB"}
    result = run(fabric={**SMALL, "nics_per_t0": 4}, workload=[incast], clustermapper=True)
    assert result["counters"]["trimmed"] > 0
    assert result["diagnosis"] == []


def test_two_dead_uplinks_of_one_t0_are_not_taken_for_the_t0():
    links = [["p0-t0-0", "p0-t1-0"], ["p0-t0-0", "p0-t1-1"]]
    faults = [{"kind": "link_down", "link": link} for link in links]
    result = run(fabric=SMALL, workload=[write(0, at="200us")], faults=faults, clustermapper=True)
    assert named(result["diagnosis"]) == [{"link": link} for link in links]


def test_the_denylist_takes_traffic_off_a_lossy_link_until_it_is_repaired():
    link = ["p1-t0-1", "p1-t1-1"]
    loss = {"kind": "loss", "link": link[::-1], "one_way": True, "rate": "40%", "for": "300us"}
    result = run(fabric=SMALL, workload=[write("12MiB")], faults=[loss], clustermapper="deny")
    (found,) = result["diagnosis"]
    assert (found["link"], found["loss"]) == (link, pytest.approx(0.4, abs=0.12))
    assert max(lost["t_us"] for lost in events_of(result, "lost")) < found["at_us"] + 5 < 200
    assert found["cleared_us"] > 300
    assert result["faults"][0]["restored_after_us"] >= found["cleared_us"] - 300


@pytest.mark.parametrize("backend", on("native"))
def test_it_works_on_mininet(backend):
    fault = {"kind": "blackhole", "switch": "p1-t1-0"}
    workload = [write(0, at="150us")]
    scenario = {"fabric": SMALL, "workload": workload, "faults": [fault], "clustermapper": True}
    slowdown, found = SLOWDOWN[backend], []
    # On a machine that falls behind, healthy loops time out too. Such a run names a slowdown.
    while slowdown and {"switch": "p1-t1-0"} not in found:
        result = octoplane.run(scenario, backend=backend, slowdown=slowdown)
        slowdown, found = result["fidelity"]["suggested_slowdown"], named(result["diagnosis"])
    assert {"switch": "p1-t1-0"} in found
