"""An output folder repeats its run, with none of the files that it was made from."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import yaml

from octoctl.model.errors import InputError
from octoctl.p4rt.program import load_compiled
from octoplane.scenario import plan
from octoplane.scenario.bundle import MAX_COPIED_DATA_BYTES
from octoplane.scenario.catalogue import BUNDLED
from tests.support import octoplane, result_in, write

MATRIX = "Nodes 4\nConnections 1\n0->{} start 0 size 90000\n"
SCENARIO = {
    "fabric": {"kind": "graph", "file": "../net.json"},
    "transport": {"ev_policy": "one_ev.py:OneEv"},
    "workload": [
        {"kind": "matrix", "file": "a/pairs.cm"},
        {"kind": "matrix", "file": "b/pairs.cm"},
        {"kind": "Write", "src": "nic1", "dst": "nic0", "file": "données.bin", "save": "got.bin"},
    ],
    "faults": [{"kind": "loss", "rate": "5%"}],
}


@pytest.fixture
def source(typed):
    """A scenario that names every kind of file, all under `source/`."""
    typed("topo small.yaml --out source/net.json")
    for name, dst in (("a", 2), ("b", 3)):
        Path("source/s", name).mkdir(parents=True)
        Path("source/s", name, "pairs.cm").write_text(MATRIX.format(dst))
    shutil.copy(BUNDLED / "paper/one_ev.py", "source/s")
    Path("source/s/données.bin").write_bytes(b"payload")
    Path("source/s/all.yaml").write_text(f"# My title\n{yaml.safe_dump(SCENARIO)}")
    return "source/s/all.yaml"


def move_away():
    shutil.rmtree("source")
    Path("out").rename("moved")


def log(folder):
    return Path(folder, "events.jsonl").read_text()


@pytest.mark.parametrize(
    ("command", "run"), [("run", "moved"), ("compare --transport mrc", "moved/1-mrc")]
)
def test_a_run_folder_repeats_its_run(typed, source, command, run):
    typed(command, source, "--seed", 7, "--out", "out")
    move_away()
    typed("run --out again", f"{run}/scenario.yaml")
    assert result_in(Path("again"))["seed"] == 7
    assert log("again") == log(run)
    assert Path("again/got.bin").read_bytes() == b"payload"
    assert Path("again/scenario.yaml").read_text() == Path(run, "scenario.yaml").read_text()
    typed("run again --out again --force")
    assert log("again") == log(run)


def test_a_scenario_is_kept_as_written_where_it_can_be(typed, source):
    typed("run small.yaml --seed 1 --out plain")
    assert Path("plain/scenario.yaml").read_text() == Path("small.yaml").read_text()
    typed("run --out out", source)
    assert Path("out/scenario.yaml").read_text().startswith("# My title\n")


def test_each_point_of_a_sweep_can_be_repeated_after_its_file_changes(typed, source):
    for dst in (2, 1):
        Path("source/s/a/pairs.cm").write_text(MATRIX.format(dst))
        typed("sweep --set faults.0.rate=1%,9% --jobs 1 --out out", source)
    move_away()
    points = [json.loads(path.read_text()) for path in Path("moved/points").iterdir()]
    assert len({point["scenario_file"] for point in points}) == 4
    for point in points:
        typed("run --out again --force --seed", point["seed"], f"moved/{point['scenario_file']}")
        assert result_in(Path("again"))["finish_us"] == point["metrics"]["finish_us"]
    with open("moved/sweep.csv") as file:
        named = {row["scenario_file"] for row in csv.DictReader(file)}
    assert len(named & {point["scenario_file"] for point in points}) == 2


def test_a_live_labs_folder_repeats_it(typed, source):
    name = ("--name", "repeat-test")
    up = octoplane("up", source, "--seed", 7, "--backend=virtual", "--out=out", "--detach", *name)
    assert up.returncode == 0, up.stderr
    assert octoplane("down", *name).returncode == 0
    move_away()
    for scenario in ("moved/scenario.yaml", "moved/replay.yaml"):
        typed("run --out again --force", scenario)
        assert result_in(Path("again"))["seed"] == 7
    typed("run small.yaml --out moved --force")
    assert not {"replay.yaml", "inputs"} & {path.name for path in Path("moved").iterdir()}


def test_a_large_data_file_is_named_by_path_and_digest(typed):
    big = Path("big.bin").resolve()
    big.write_bytes(bytes(MAX_COPIED_DATA_BYTES + 1))
    Path("s.yaml").write_text(json.dumps({"workload": [write(None, file="big.bin")]}))
    typed("run s.yaml --out out")
    (entry,) = yaml.safe_load(Path("out/scenario.yaml").read_text())["workload"]
    assert (entry["file"], len(entry["sha256"])) == (str(big), 64)
    assert not Path("out/inputs").exists()
    typed("run out --out again")
    big.write_bytes(b"x" + bytes(MAX_COPIED_DATA_BYTES))
    with pytest.raises(InputError, match=r"scenario.yaml:2: .*big.bin has changed"):
        typed("run out --out third")


@pytest.mark.parametrize(
    ("keys", "why"), [({"sha256": "abc"}, "64 hexadecimal"), ({"sha256": "0" * 64}, "has none")]
)
def test_a_digest_must_be_one_and_have_a_file(keys, why):
    with pytest.raises(InputError, match=why):
        plan.make_plan(plan.open_scenario({"workload": [write(**keys)]}))


def test_a_p4_program_is_kept_with_what_it_includes(typed, monkeypatch):
    monkeypatch.setattr(plan, "compile_program", lambda _: load_compiled())
    sources = {
        "p4/main.p4": '#include <core.p4>\n#include "usid.p4"\n#include "../lib/a.p4"\n',
        "lib/a.p4": ' # include "b.p4"\n',
        "lib/b.p4": '#include "a.p4"\n',
    }
    for name, text in {**sources, "p4/unused.p4": ""}.items():
        Path("source", name).parent.mkdir(parents=True, exist_ok=True)
        Path("source", name).write_text(text)
    typed("run small.yaml --p4 source/p4/main.p4 --out out")
    move_away()
    (copy,) = Path("moved/inputs").iterdir()
    assert {str(p.relative_to(copy)): p.read_text() for p in copy.rglob("*.p4")} == sources
    with pytest.raises(InputError, match=f"pass --p4 .*{copy}/p4/main.p4"):
        typed("run moved --out again")
    typed("run moved --out moved --force --p4", copy / "p4/main.p4")
    assert len(list(copy.rglob("*.p4"))) == 3
