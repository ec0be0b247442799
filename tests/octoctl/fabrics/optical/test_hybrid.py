import numpy as np
import pytest

from octoctl.fabrics.optical.decision import decide
from octoctl.fabrics.optical.schedule import Switching
from octoctl.fabrics.optical.schedulers import solstice
from octoctl.model.errors import InputError
from tests.support import events_of, on, run, write

HYBRID = {"kind": "hybrid"}
SWAPS = [(0, 1), (1, 0), (2, 3), (3, 2)]
ACROSS = np.roll(100 * np.eye(4, dtype=np.int64), 2, axis=1)


def test_circuits_move_only_when_that_beats_staying():
    assert decide(ACROSS, SWAPS, solstice, Switching(10, 0.1)).finish == 100
    assert decide(ACROSS, SWAPS, solstice, Switching(1000, 0.1)) == (None, 1000)
    assert decide(ACROSS, SWAPS, solstice, Switching(1000, 0.1), lead=1000).finish == 91


def test_a_failed_sender_does_not_hold_the_others_back():
    slot, finish = decide(ACROSS, SWAPS, solstice, Switching(10, 0.1), failed=[0])
    assert (set(slot.circuits), finish) == ({(1, 3), (2, 0), (3, 1)}, 1000)


def test_skewed_experts_finish_as_modelled_and_lose_nothing_to_darkness():
    result = run("optical/hybrid")
    assert result["ok"]
    assert result["finish_us"] == pytest.approx(result["optical"]["modelled_finish_us"], rel=0.15)
    assert result["plane_bytes"][1] > 3 * result["plane_bytes"][0] > 0
    darkened, lit = events_of(result, "dark"), events_of(result, "repair")
    assert len(darkened) == result["optical"]["reconfigurations"] > 10
    assert {round(b["t_us"] - a["t_us"], 2) for a, b in zip(darkened, lit, strict=False)} == {10}
    assert not events_of(result, "lost")
    assert result["counters"]["rejected"] == 0


@pytest.mark.parametrize(("compute", "moves"), [(0, 0), ("3ms", 1)])
def test_slow_mirrors_move_only_behind_compute(compute, moves):
    moe = {"kind": "moe", "size": "512KiB", "ranks": [0, 2], "rounds": 1, "compute": compute}
    result = run(fabric={**HYBRID, "reconfig": "mems"}, workload=[moe])
    assert result["ok"]
    assert result["optical"]["reconfigurations"] == moves
    assert bool(result["plane_bytes"][1]) == bool(moves)


def test_a_plain_write_gets_a_circuit_and_mrc_bypasses_its_failure():
    fault = {"kind": "circuit_down", "nic": "nic0", "at": "100us", "for": "150us"}
    result = run(fabric=HYBRID, workload=[write("4MiB")], faults=[fault])
    [outage] = result["faults"]
    assert result["ok"]
    assert outage["lost_packets"] > 0
    assert outage["bypassed_after_us"] < 50
    assert outage["restored_after_us"] < 100
    [retired] = events_of(result, "ev", state="ASSUMED_BAD")
    assert (retired["plane"], retired["cause"]) == (1, "loss")


@pytest.mark.parametrize("backend", on("virtual", "native"))
def test_an_all_to_all_survives_a_circuit_that_stays_down(backend):
    fault = {"kind": "circuit_down", "nic": "nic0", "at": "1us"}
    workload = [{"kind": "all_to_all", "size": "512KiB"}]
    result = run(backend=backend, fabric=HYBRID, workload=workload, faults=[fault])
    assert result["ok"]
    assert result["faults"][0]["began"]
    assert result["optical"]["reconfigurations"] > 0
    # The circuit is closed within 5 µs, so a NIC that starts late on Mininet never uses it.
    assert backend != "virtual" or result["faults"][0]["lost_packets"] > 0


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"fabric": {**HYBRID, "nics": 7}}, "even"),
        ({"fabric": {**HYBRID, "packet_share": 0}}, "at least 1%"),
        ({"fabric": {**HYBRID, "reconfig": "mirrors"}}, "mems or wavelength"),
        ({"fabric": HYBRID, "transport": "roce"}, "mrc"),
        ({"faults": [{"kind": "circuit_down", "nic": 0}]}, "needs a hybrid"),
    ],
)
def test_bad_settings_are_named(keys, message):
    with pytest.raises(InputError, match=message):
        run(workload=[write("4KiB")], **keys)
