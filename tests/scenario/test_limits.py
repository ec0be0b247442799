"""A scenario past a limit is refused before anything large is made."""

import pytest

from octoctl.model.errors import InputError
from octoctl.model.fabric import Fabric
from octoplane.scenario.document import MAX_VALUES, Document
from octoplane.scenario.plan import make_plan, open_scenario
from tests.support import run, write

LARGE = {"planes": 8, "t0": 32, "t1": 32, "nics_per_t0": 32}
HALF = {"planes": 1, "t0": 16, "nics_per_t0": 32}
ALL_TO_ALL = {"kind": "all_to_all", "size": "1MiB"}
TRAINING = {"kind": "training", "model": "gpt3-175b"}
FLAP = {"kind": "link_flap", "link": ["nic0", "p0-t0-0"], "up": "1us", "down": "1us"}


def plan(**keys):
    return make_plan(open_scenario({"workload": [write()], **keys}))


@pytest.fixture
def nothing_is_built(monkeypatch):
    monkeypatch.setattr(Fabric, "add_nic", lambda _: pytest.fail("a fabric was built"))


@pytest.mark.usefixtures("nothing_is_built")
@pytest.mark.parametrize(
    ("fabric", "message"),
    [
        ({"planes": 16, "t0": 500, "t1": 500}, "4,016,000 links"),
        ({"planes": 1, "t0": 512, "t1": 500}, "512 ports on a switch"),
        ({"kind": "fat_tree", "k": 126}, "1,500,282 links"),
        ({"kind": "rail", "nodes": 300_000, "radix": 4096}, "7,208,448 links"),
        ({"kind": "rail", "nodes": 10_000, "radix": 1024}, "1,012 ports on a switch"),
        ({"kind": "rail", "nodes": 5000, "pxn": True}, "48,140 switches"),
        ({"kind": "torus", "shape": "999x999x999"}, "997,002,999 chips"),
        ({"kind": "pod", "cubes": 9999}, "cubes: must be less than or equal to 64"),
        ({"kind": "hybrid", "nics": 9998}, "from 2 to 256"),
        ({"kind": "ocs_bcube", "levels": 8, "radix": 8}, "16,777,216 GPUs"),
    ],
)
def test_a_fabric_past_a_limit_is_not_built(fabric, message):
    with pytest.raises(InputError, match=message):
        plan(fabric=fabric)


@pytest.mark.usefixtures("nothing_is_built")
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"fabric": LARGE, "workload": [ALL_TO_ALL]}, "1,047,552 flows"),
        ({"fabric": HALF, "workload": [ALL_TO_ALL] * 2}, "523,264 flows"),
        ({"fabric": LARGE, "workload": [{"kind": "permutation", "size": 1}] * 300}, "flows"),
        ({"fabric": LARGE, "workload": [{"kind": "incast", "size": 1, "dst": 0}] * 300}, "flows"),
        ({"fabric": LARGE, "workload": [{"kind": "all_gather", "size": "1GiB"}]}, "in memory"),
        ({"fabric": LARGE, "workload": [{**TRAINING, "tp": 8}]}, "in memory.*scale"),
        ({"workload": [{**TRAINING, "steps": 10**6}]}, "phases"),
        ({"workload": [{**ALL_TO_ALL, "iterations": 10**6}] * 2}, "2,000,000 phases"),
        ({"workload": [{"kind": "moe", "size": 1, "rounds": 200_000}] * 2}, "9,600,000 writes"),
        ({"workload": [write("5GiB", save="a"), write("5GiB", save="b")]}, "in memory"),
        ({"faults": [{**FLAP, "count": 100_000}] * 2}, "200,000 outages"),
        ({"fabric": {**LARGE, "t0": 256}, "transport": "roce"}, "ECMP routes"),
        (
            {"fabric": HALF, "workload": [ALL_TO_ALL], "transport": {"kind": "roce", "qps": 8}},
            "2,093,056 QPs",
        ),
    ],
)
def test_traffic_past_a_limit_is_refused_before_its_fabric_is_built(keys, message):
    with pytest.raises(InputError, match=rf"scenario:\d+: that makes .*{message}"):
        plan(**keys)


@pytest.mark.usefixtures("nothing_is_built")
@pytest.mark.parametrize(
    ("line", "count", "message"),
    [("0->1 unread\n", 300_001, "300,001 flows"), ("\n", 1_000_001, "more lines than the limit")],
)
def test_a_long_matrix_is_counted_and_not_read(tmp_path, line, count, message):
    (tmp_path / "m.cm").write_text(line * count)
    with pytest.raises(InputError, match=message):
        plan(workload=[{"kind": "matrix", "file": tmp_path / "m.cm"}])


def test_the_jobs_of_a_pod_share_the_limit_on_flows():
    job = {"kind": "slice_job", "shape": "2x2x2", "size": "1MB", "steps": 5000}
    with pytest.raises(InputError, match="560,000 flows"):
        plan(fabric="pod", workload=[job] * 2)


def test_faults_share_a_limit_on_their_links(monkeypatch):
    monkeypatch.setattr("octoplane.scenario.plan.MAX_FAULTED_LINKS", 20)
    with pytest.raises(InputError, match="24 links under faults"):
        plan(faults=[{"kind": "plane_down", "plane": 0}] * 3)


def test_a_document_with_too_many_values_is_refused(tmp_path):
    with pytest.raises(InputError, match="more than 1,000,000 keys and values"):
        Document("[" + "1," * (MAX_VALUES - 1) + "]", "long", tmp_path)


def test_the_largest_benchmark_is_within_the_limits():
    (workload,) = plan(fabric=LARGE, workload=[{"kind": "permutation", "size": "20MiB"}]).workloads
    assert len(workload.flows) == 1024


@pytest.mark.parametrize(
    "fabric",
    [
        {"planes": 3, "t0": 4, "t1": 5},
        {"kind": "fat_tree", "k": 6, "pods": 2, "planes": 2},
        {"kind": "rail", "nodes": 9, "rails": 4, "radix": 8, "pxn": True},
    ],
)
def test_parts_are_counted_as_they_are_built(fabric):
    made = plan(fabric=fabric)
    built = made.lab_config.fabric
    assert made.scenario.fabric.parts() == (len(built.nics), len(built.switches))


@pytest.mark.parametrize("name", ["../a", "a/../../b", "..\\a", "/a", "C:\\a", "~/a", ".", ""])
def test_save_stays_inside_the_output_folder(name):
    with pytest.raises(InputError, match="must be a file name inside the output folder"):
        plan(workload=[write("1kB", save=name)])


@pytest.mark.parametrize(
    "names",
    [["Result.json"], [".result.json.partial"], ["a", "./a"], ["a", "a/b"], ["a/b", "a"]],
)
def test_save_overwrites_no_other_output(names):
    with pytest.raises(InputError, match="would overwrite another output"):
        plan(workload=[write("1kB", save=name) for name in names])


def test_save_follows_no_link_out_of_the_folder(tmp_path):
    out, other = tmp_path / "out", tmp_path / "other"
    out.mkdir()
    other.mkdir()
    (out / "data").symlink_to(other)
    with pytest.raises(InputError, match="leads out of"):
        run(workload=[write("1kB", save="data/a.bin")], directory=out)
    assert list(other.iterdir()) == []
    assert run(workload=[write("1kB", save="mes données\\a.bin")], directory=out)["ok"]
    assert (out / "mes données" / "a.bin").stat().st_size == 1000
