"""Slices, and the manager that hands them out."""

import random

import networkx as nx
import pytest

from octoctl.fabrics.torus.builder import Links, build_pod
from octoctl.fabrics.torus.cubes import Cube
from octoctl.fabrics.torus.geometry import Torus
from octoctl.fabrics.torus.routes import Routing
from octoctl.model.errors import InputError
from tests.support import events_of, on, run, write


def pod(cubes=3):
    return {"kind": "pod", "cubes": cubes, "switching_time": "20us"}


def job(shape="2x2x4", **more):
    return {"kind": "slice_job", "shape": shape, "size": "16KiB", "compute": "20us", **more}


def host_down(at, host="cube1-host0", **more):
    return {"at": at, "kind": "host_down", "host": host, **more}


def story(result, number=0):
    return [(row["state"], row["cubes"]) for row in result["pod"] if row["job"] == number]


def test_any_cubes_make_slices_that_share_no_wire():
    fabric = build_pod(Cube(2), 9, Routing(), Links(10**11, 10**6))
    cubes = random.Random(1).sample(range(9), 9)
    slices = [
        fabric.pod.build(Torus((2, 4, 4), True), cubes[:4]),
        fabric.pod.build(Torus((2, 2, 6)), cubes[4:7]),
    ]
    assert all(fabric.discover(each) for each in slices), "the wires have not moved yet"
    for index, end in fabric.stale_wires().items():
        fabric.rewire(index, end)
    assert not any(fabric.discover(each) for each in slices)
    joined = nx.Graph((fabric.chips[w.src.node], fabric.chips[w.dst.node]) for w in fabric.wires)
    parts = list(nx.connected_components(joined))
    assert len(parts) == 4
    assert all(set(each.nics) in parts for each in slices)
    with pytest.raises(InputError, match="free cubes"):
        fabric.pod.build(Torus((2, 2, 2)), cubes[:1])


@pytest.mark.parametrize("backend", on("virtual", "native"))
def test_a_spare_cube_replaces_one_with_a_dead_host(backend):
    result = run(backend=backend, fabric=pod(), workload=[job(steps=3)], faults=[host_down("60us")])
    assert result["ok"]
    assert ("evicted", [0, 1]) in story(result)
    assert story(result)[-2:] == [("running", [0, 2]), ("finished", [0, 2])]
    assert result["slice_jobs"][0]["steps"] == 3
    assert not events_of(result, "qp_error")


def test_a_job_resumes_from_its_checkpoint_and_its_neighbour_notices_nothing():
    keys = {"fabric": pod(5), "workload": [job(steps=4, checkpoint_every=2), job(steps=5)]}
    calm, struck = run(**keys), run(**keys, faults=[host_down("140us")])
    assert struck["ok"]
    assert (struck["slice_jobs"][0]["restarts"], struck["slice_jobs"][0]["steps_repeated"]) == (
        1,
        1,
    )
    assert struck["slice_jobs"][1] == calm["slice_jobs"][1]
    placed, running = [row["at_us"] for row in struck["pod"] if row["job"] == 0][-3:-1]
    assert placed == 150
    assert running > placed + 20


def test_preflight_sets_aside_a_cube_with_a_lossy_link():
    lossy = {"kind": "loss", "link": ["cube0-0-0-0", "cube0-1-0-0"], "rate": "0.1%"}
    result = run(fabric=pod(), workload=[job()], faults=[lossy])
    assert ("preflight_failed", [0, 1]) in story(result)
    assert story(result)[-1] == ("finished", [2, 1])


def test_a_dead_ocs_is_routed_round_and_evicts_nobody():
    fault = {"at": "47us", "kind": "ocs_down", "ocs": "z-0-0"}
    result = run(fabric=pod(), workload=[job(steps=2)], faults=[fault])
    assert result["ok"]
    assert result["faults"][0]["lost_packets"] > 0
    assert result["slice_jobs"][0]["restarts"] == 0


def test_a_job_waits_for_cubes_and_for_repairs():
    result = run(
        fabric=pod(2), workload=[job(), job()], faults=[host_down("0us", **{"for": "90us"})]
    )
    assert result["ok"]
    placed = [row["at_us"] for row in result["pod"] if row["state"] == "placed"]
    assert placed[0] == 100
    assert placed[1] > result["slice_jobs"][0]["finish_us"]


def test_with_no_spare_the_job_fails_and_the_run_ends():
    result = run(fabric=pod(2), workload=[job(steps=9)], faults=[host_down("60us")])
    assert not result["ok"]
    assert result["slice_jobs"][0]["error"] == "2x2x4 needs 2 healthy cubes, and the pod has 1 of 2"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"fabric": pod(), "workload": [write()]}, "not in one slice"),
        ({"fabric": pod(), "workload": [job("4x4x4")]}, "takes 8 cubes"),
        ({"fabric": pod(), "workload": [job("2x2x3")]}, "multiple of 2"),
        ({"fabric": pod(), "workload": [job(steps=10**9)]}, "the limit"),
        ({"fabric": pod(), "transport": "roce", "workload": [job()]}, "needs the transport mrc"),
        ({"workload": [job()]}, "needs a fabric of kind pod"),
    ],
)
def test_bad_input_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        run(**keys)
