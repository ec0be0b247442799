import random
from collections import Counter
from functools import cache
from itertools import permutations

import pytest

from octoctl.fabrics.optical.bcube_builder import OcsBCube
from octoctl.fabrics.optical.lanes import allot, strands_of
from octoctl.model.errors import InputError
from tests.support import events_of, on, run, write


@cache
def bundled(name):
    return run(f"optical/bcube-{name}")


@pytest.mark.parametrize("cube", [OcsBCube(2, 4, 4), OcsBCube(3, 2, 3, 1), OcsBCube(2, 4, 2, 0)])
def test_any_allotment_keeps_to_epsilon_and_every_open_path_arrives(cube):
    rng, fabric = random.Random(3), cube.build(10**11, 10**6)
    pairs = list(permutations(range(cube.gpus), 2))
    for _ in range(5):
        demands = {domain: dict.fromkeys(rng.sample(pairs, 12), 100) for domain in "ab"}
        strands = {domain: strands_of(cube, demand) for domain, demand in demands.items()}
        share = rng.random()
        wiring = allot(cube, strands, {"a": share, "b": 1 - share})
        lanes = Counter(level for level, _ in wiring.lit).values()
        assert sum(lanes) == cube.levels * cube.fibres
        assert cube.least_lanes <= min(lanes) <= max(lanes) <= cube.most_lanes
        for lane, peers in wiring.lit.items():
            assert sorted(peers) == list(range(cube.gpus))
            for gpu, peer in enumerate(peers):
                assert [hop.level for hop in cube.router.hops(gpu, peer)] in ([], [lane[0]])
                far = cube.fibre(fabric, peer, *lane).src
                fabric.rewire(cube.fibre(fabric, gpu, *lane).index, far)
        for src, dst in pairs:
            for path in wiring.paths(src, dst):
                usids = cube.router.paths(src, dst).usids(0, path)
                assert list(fabric.trace(f"nic{src}", 0, usids))[-1].dst.node == f"nic{dst}"


@pytest.mark.parametrize("name", ["static", "fast", "slow", "planned"])
def test_packets_finish_as_modelled(name):
    result = bundled(name)
    assert result["ok"]
    assert result["finish_us"] == pytest.approx(result["optical"]["modelled_finish_us"], rel=0.15)
    assert len(events_of(result, "dark")) == result["optical"]["reconfigurations"]
    assert result["counters"]["retransmits"] == 0


def test_steering_wins_when_fast_or_planned_and_loses_when_slow_and_greedy():
    times = [bundled(name)["finish_us"] for name in ("fast", "planned", "static", "slow")]
    assert times == sorted(set(times))
    assert bundled("static")["optical"]["reconfigurations"] == 0


def test_compute_hides_a_reconfiguration():
    result = bundled("slow")
    # The second change is back to tensor parallelism, which has compute before it.
    dark_us = events_of(result, "dark")[1]["t_us"]
    entry = next(each for each in result["optical"]["rounds"] if each["ready_us"] >= dark_us)
    assert (entry["domain"], entry["reconfigured"]) == ("tp", True)
    steady_us = result["optical"]["rounds"][0]["modelled_us"]
    assert entry["modelled_us"] - steady_us == pytest.approx(dark_us + 75 - entry["ready_us"], 0.01)
    assert entry["ready_us"] > dark_us


def test_a_write_between_far_corners_is_forwarded():
    assert run(fabric={"kind": "ocs_bcube"}, workload=[write("256KiB", dst="nic15")])["ok"]


@pytest.mark.parametrize(("keys", "message"), [({"radix": 3}, "even"), ({"levels": 6}, "limit")])
def test_bad_settings_are_named(keys, message):
    with pytest.raises(InputError, match=message):
        run(fabric={"kind": "ocs_bcube", **keys}, workload=[write("4KiB")])


@pytest.mark.parametrize("backend", on("virtual", "native"))
def test_fibres_are_rewired_between_rounds(backend):
    fabric = {"kind": "ocs_bcube", "levels": 1, "strategy": "real_time", "reconfig": "1us"}
    model = {"layers": 2, "hidden": 64, "sequence": 512}
    job = {"kind": "training", "model": model, "tp": 2, "pp": 2}
    result = run(backend=backend, fabric={**fabric, "link_rate": "10Gb/s"}, workload=[job])
    assert result["ok"]
    assert result["optical"]["reconfigurations"] > 0
