"""Packets on a torus."""

from itertools import permutations

import pytest

from octoctl.model.errors import InputError
from octoplane.scenario.plan import make_plan, open_scenario
from tests.support import events_of, on, run, write


def torus(shape="2x2x4", **more):
    return {"kind": "torus", "shape": shape, **more}


def built(**keys):
    return make_plan(open_scenario({"workload": [write()], **keys})).lab_config.fabric


@pytest.mark.parametrize(
    "fabric",
    [torus(), torus(twisted=True), torus("2x4x4", twisted=True, routing="spray"), torus("3x2x5")],
)
def test_every_path_leads_to_its_nic(fabric):
    fabric = built(fabric=fabric)
    assert fabric.discover(fabric.pod.slices[0]) == []
    for src, dst in [*permutations(fabric.nics, 2), ("nic3", "nic3")]:
        paths = fabric.paths(src, dst)
        for path in range(paths.counts[0]):
            assert list(fabric.trace(src, 0, paths.usids(0, path)))[-1].dst.node == dst


def test_twisting_only_changes_the_cross_connects():
    regular, twisted = (built(fabric=torus("4x4x8", twisted=t)).pod for t in (False, True))
    assert len(twisted.circuits()) == 96
    assert list(twisted.cross_connects.values()) == [[1, 0]] * 48
    assert list(regular.cross_connects.values()) == [[0, 1]] * 32 + [[1, 0]] * 16


@pytest.mark.parametrize("backend", on("virtual", "native", "bmv2"))
def test_writes_survive_a_dead_ocs(backend):
    result = run(
        backend=backend,
        # Long enough that a NIC which starts late on Mininet still takes the old route.
        fabric=torus(reroute_delay="100us"),
        workload=[write("256KiB", "nic4", "nic8")],
        faults=[{"at": "5us", "kind": "ocs_down", "ocs": "z-0-0"}],
    )
    assert result["ok"]
    assert result["faults"][0]["lost_packets"] > 0
    assert [routes["dead_links"] for routes in result["routes"]] == [0, 2]


@pytest.mark.parametrize("routing", ["dor", "spray", "optimised"])
@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "link_down", "link": ["chip-0-0-0", "chip-0-0-1"], "one_way": True},
        {"kind": "ocs_down", "ocs": "y-1-0"},
        {"kind": "switch_reboot", "switch": "chip-1-1-1", "for": "40us"},
    ],
)
def test_all_to_all_survives(routing, fault):
    result = run(
        fabric=torus(twisted=True, routing=routing),
        workload=[{"kind": "all_to_all", "size": "128KiB"}],
        faults=[{"at": "3us", **fault}],
    )
    assert result["ok"]
    assert result["faults"][0]["lost_packets"] > 0


def test_routes_return_after_a_repair():
    result = run(
        fabric=torus(reroute_delay="7us"),
        workload=[write("1MiB", "nic4", "nic8")],
        faults=[{"at": "5us", "kind": "ocs_down", "ocs": "z-0-0", "for": "30us"}],
    )
    assert [(e["t_us"], e["dead_links"]) for e in events_of(result, "routes")] == [(12, 2), (42, 0)]
    assert result["faults"][0]["restored_after_us"] is not None


def test_a_path_of_ten_usids_crosses_4x4x8():
    keys = {"fabric": torus("4x4x8"), "workload": [write("64KiB", "nic0", "nic74")]}
    assert len(built(**keys).paths("nic0", "nic74").usids(0, 0)) == 10
    assert run(**keys)["ok"]


def test_twisting_speeds_all_to_all_up_and_neither_beats_its_ideal():
    workload = [{"kind": "all_to_all", "size": "1MiB"}]
    results = [run(fabric=torus(twisted=t), workload=workload) for t in (False, True)]
    unit_us = 65536 * 8 / 100e3
    assert results[0]["finish_us"] > 8 * unit_us
    assert 5 * unit_us < results[1]["finish_us"] < results[0]["finish_us"] / 1.2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"fabric": torus("2x2")}, "three sides"),
        ({"fabric": torus("2x2x6", twisted=True)}, "cannot be twisted"),
        ({"fabric": torus(cube=4)}, "multiple of 4"),
        ({"fabric": torus("32x32x32")}, "the limit is 4,096"),
        ({"fabric": torus("2x2x1000")}, "hops across"),
        ({"fabric": torus(order="xxz")}, "once each"),
        ({"fabric": torus(), "faults": [{"kind": "ocs_down", "ocs": "z-2-0"}]}, "to z-1-1"),
        ({"fabric": torus(), "faults": [{"kind": "host_down", "host": "h"}]}, "to cube1-host1"),
        ({"faults": [{"kind": "ocs_down", "ocs": "z-0-0"}]}, "not clos"),
    ],
)
def test_bad_input_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        built(**keys)
