"""Whole labs on every back end that can run here. These assert correctness, never timing."""

import random

import pytest
import yaml

from octoplane.scenario.catalogue import find_scenario
from tests.support import SLOWDOWN, events_of, octoplane, on, result_in, run, write

EVERYWHERE = on("virtual", "native", "bmv2")
TINY = {"planes": 2, "t1": 1, "nics_per_t0": 1}


@pytest.mark.parametrize("backend", EVERYWHERE)
def test_files_of_any_length_arrive_identical_through_every_kind_of_fault(backend, tmp_path):
    scenario = yaml.safe_load(find_scenario("every-fault").read_text())
    scenario["workload"] = []
    sizes = [0, 1, 4095, 4096, 4097, 20_000_003]
    for size in sizes:
        (tmp_path / f"{size}.bin").write_bytes(random.Random(size).randbytes(size))
        entry = write(None, file=f"{size}.bin", save=f"got/{size}.bin")
        scenario["workload"].append({**entry, "at": "0us" if size > 5000 else "90us"})
    (tmp_path / "files.yaml").write_text(yaml.safe_dump(scenario))
    (tmp_path / "out").mkdir()
    result = run(tmp_path / "files.yaml", backend, directory=tmp_path / "out")
    assert result["ok"]
    for size in sizes:
        name = f"{size}.bin"
        assert (tmp_path / "out/got" / name).read_bytes() == (tmp_path / name).read_bytes()
    assert sum(result["plane_bytes"]) == sum(sizes)
    assert result["fabric"]["switches"] == 32
    (reboot,) = [fault for fault in result["faults"] if fault["kind"] == "switch_reboot"]
    assert reboot["lost_packets"] > 0


@pytest.mark.parametrize("backend", EVERYWHERE)
def test_a_rebooted_switch_is_programmed_again(backend):
    # Long enough that a NIC which starts late on Mininet still sends into it.
    reboot = {"kind": "switch_reboot", "switch": "p0-t1-0", "at": "10us", "for": "100us"}
    result = run(None, backend, fabric={**TINY, "planes": 1}, workload=[write("1MiB", dst="nic1")],
                 faults=[reboot])  # fmt: skip
    assert result["ok"]
    assert result["faults"][0]["lost_packets"] > 0
    assert result["faults"][0]["restored_after_us"] is not None
    assert result["counters"]["host_drops"] == 0


@pytest.mark.parametrize("backend", EVERYWHERE)
def test_an_incast_trims_and_verifies(backend):
    fabric = {"planes": 1, "t0": 2, "t1": 4, "nics_per_t0": 4}
    incast = {"kind": "incast", "dst": "nic0", "size": "256KiB"}
    result = run(None, backend, fabric=fabric, workload=[incast])
    assert result["ok"]
    assert result["counters"]["trimmed"] > 0
    assert result["counters"]["queue_drops"] == 0
    assert events_of(result, "retransmit", cause="TRIMMED_LASTHOP")


@pytest.mark.parametrize("backend", EVERYWHERE)
def test_a_partition_ends_in_exit_1_and_names_the_flow(backend, tmp_path):
    scenario = {
        "fabric": {**TINY, "nics_per_t0": 2},
        "transport": {"linear_retries": 1, "exponential_retries": 0},
        "workload": [write("64KiB"), write("64KiB", dst="nic1")],
        "faults": [{"kind": "blackhole", "switch": f"p{plane}-t1-0"} for plane in (0, 1)],
    }
    (tmp_path / "cut.yaml").write_text(yaml.safe_dump(scenario))
    speed = ["--slowdown", SLOWDOWN[backend]] if SLOWDOWN[backend] else []
    done = octoplane("run", "cut.yaml", "--backend", backend, *speed, "--out", "out", cwd=tmp_path)
    failed, local = result_in(tmp_path / "out")["flows"]
    assert (done.returncode, done.stderr) == (1, "")
    assert "FAILED nic0 → nic2: retry limit exceeded" in done.stdout
    assert (failed["finish_us"], failed["verified"], local["verified"]) == (None, False, True)
    assert "retry limit" in failed["error"]


@pytest.mark.parametrize("backend", on("native"))
def test_an_impossible_slowdown_warns_and_still_succeeds(backend, tmp_path):
    scenario = {"fabric": TINY, "transport": {"exponential_retries": 20}}
    scenario["workload"] = [write("1MiB", dst="nic1")]
    (tmp_path / "fast.yaml").write_text(yaml.safe_dump(scenario))
    done = octoplane("run", "fast.yaml", "--backend", backend, "--slowdown", 10, cwd=tmp_path)
    (folder,) = (tmp_path / "runs").iterdir()
    fidelity = result_in(folder)["fidelity"]
    assert (done.returncode, fidelity["ok"]) == (0, False)
    assert f"--slowdown {fidelity['suggested_slowdown']}" in done.stdout
