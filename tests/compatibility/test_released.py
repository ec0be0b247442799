"""The two promises: what a release offered keeps working, and what it stored still opens.

Each folder here was written by the release that it is named for, and is never regenerated.
"""

import csv
import json
import shutil
from pathlib import Path

import pytest

from tests.compatibility.surface import surface
from tests.support import octoplane, result_in

RELEASES = [path.parent for path in Path(__file__).parent.glob("*/surface.txt")]


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored", copy_function=shutil.copy)


def shape(value, path=""):
    """Every key of a JSON value, by its path."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from shape(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from shape(inner, f"{path}[]")


def event_keys(folder):
    events = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
    return {key for event in events for key in shape(event, event["event"])}


def test_every_command_flag_scenario_key_and_name_is_still_there(stored):
    released = (stored / "surface.txt").read_text().splitlines()
    assert len(released) > 600
    assert sorted(set(released) - set(surface())) == []


def test_a_run_folder_runs_again_with_every_key_that_it_had(stored):
    done = octoplane("run", "run", "--backend", "virtual", "--out", "again", cwd=stored)
    assert done.returncode == 0, done.stderr
    assert set(shape(result_in(stored / "run"))) <= set(shape(result_in(stored / "again")))
    assert event_keys(stored / "run") <= event_keys(stored / "again")


@pytest.mark.parametrize("capture", [True, False], ids=["with its capture", "from its log"])
def test_a_run_folder_is_explained(stored, capture):
    if not capture:
        (stored / "run/capture.pcapng").unlink()
    listing = octoplane("explain", "run", cwd=stored)
    assert "2 lost to blackhole p1-t1-1: --psn 1, 5" in listing.stdout
    packet = octoplane("explain", "run", "--flow", "nic0:nic1:17", "--psn", "5", cwd=stored)
    assert packet.returncode == 0, packet.stderr
    assert "blackhole p1-t1-1" in packet.stdout


def test_a_run_folder_can_be_replaced_and_a_users_file_in_it_stays(stored):
    (stored / "run/notes.txt").write_text("mine")
    command = ["run", "small.yaml", "--backend", "virtual", "--out", "run", "--force"]
    assert octoplane(*command, cwd=stored).returncode == 0
    assert not (stored / "run/capture.pcapng").exists()
    assert (stored / "run/notes.txt").read_text() == "mine"


def test_a_sweep_resumes_with_its_points_and_gives_its_table(stored):
    def table():
        with (stored / "sweep/sweep.csv").open() as file:
            return list(csv.DictReader(file))

    before = table()
    grid = ["--set", "transport.mtu=256,512", "--seeds", "2"]
    done = octoplane("sweep", "small.yaml", *grid, "--out", "sweep", cwd=stored)
    assert "4 runs, 4 of them already in sweep" in done.stdout
    assert [{key: row[key] for key in before[0]} for row in table()] == before
