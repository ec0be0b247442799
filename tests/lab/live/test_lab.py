"""A lab that stays up, driven from the command line."""

import json
import os
import signal
import subprocess
import sys

import pytest

from octoctl.model.errors import InputError
from octoplane.lab.live.address import dial, running_labs
from octoplane.lab.live.client import ask
from tests.lab.live.labs import (
    LINK,
    SMALL,
    SPARE,
    as_json,
    bad_evs,
    lab_up,
    let_pass,
    let_rounds_end,
    link,
    said,
    status,
    until,
)
from tests.support import OCTOPLANE, on, result_in


@pytest.mark.parametrize("backend", on("virtual", "native"))
def test_traffic_leaves_a_cut_link_and_returns(backend, tmp_path):
    with lab_up(tmp_path, backend):
        until(lambda: status()["bytes_verified"])
        assert "link_down p0-t0-0 - p0-t1-1" in said("fail", "link", *LINK)
        found = as_json("status")
        assert [each["ends"] for each in found["links"] if not each["up"]] == [LINK]
        until(lambda: (0, 1) in bad_evs())
        assert "DOWN" in said("trace", "nic0", "nic1", "--ev", "0/1")
        assert "0/1" in said("evs")
        assert "✕" in said("top").partition("Links:")[0]

        # The next rounds use the same QP, which sends only probes that way.
        let_rounds_end(1)
        before = link(LINK)["bytes"][0]
        spare_before = link(SPARE)["bytes"][0]
        until(lambda: link(SPARE)["bytes"][0] - spare_before > 1 << 20)
        assert link(LINK)["bytes"][0] - before < (link(SPARE)["bytes"][0] - spare_before) / 16
        assert "repaired 0" in said("repair", "link", *reversed(LINK))
        before = link(LINK)["bytes"][0]
        until(lambda: link(LINK)["bytes"][0] - before > 256 << 10)
        assert "no transfer failed" in said("down")
    result = result_in(tmp_path / "out")
    assert result["ok"]
    assert result["bytes_verified"] == result["rounds"] << 20
    assert running_labs() == []


def test_every_fault_is_saved_and_replayed(tmp_path):
    scenario = SMALL + "faults: [{at: 1us, kind: loss, link: [nic0, p1-t0-0], rate: 1%}]"
    with lab_up(tmp_path, scenario=scenario):
        said("blackhole", "P0-T1-0")
        said("flap", *LINK, "--count", 1000)
        assert link(SPARE).items() >= {"up": True, "state": "blackholed"}.items()
        said("repair", "switch", "p0-t1-0")
        said("loss", *LINK, "5%")
        said("fail", "switch", "p0-t1-0")
        said("reboot", "p0-t1-1", "--for", "10us")
        said("fail", "plane", 0)
        let_pass(20)
        said("repair", "--all")
        assert status()["faults"] == []
        let_rounds_end(2)
        assert all(each["state"] == "up" for each in status()["links"])
        said("save", "saved.yaml")
        assert "exists" in said("save", "saved.yaml", status=2)
        said("down")
    said("run", "saved.yaml", "--backend", "virtual", "--out", "again")
    live, replay = (result_in(tmp_path / name) for name in ("out", "again"))

    def outages(result):
        begun = [fault for fault in result["faults"] if fault["began"]]
        return [(f["kind"], f["target"], f["at_us"], f["repaired_us"]) for f in begun]

    assert outages(replay) == outages(live)
    assert len({kind for kind, *_ in outages(live)}) == 5
    assert replay["finish_us"] > max(repaired_us for *_, repaired_us in outages(live))


def test_a_partition_fails_a_round_and_the_lab_recovers(tmp_path):
    scenario = SMALL + "transport: {linear_retries: 1, exponential_retries: 0}"
    with lab_up(tmp_path, scenario=scenario):
        for plane in (0, 1):
            ask("default", "fault", fault={"kind": "plane_down", "plane": plane})
        until(lambda: not status()["ok"])
        ask("default", "repair", all=True)
        verified = status()["bytes_verified"]
        until(lambda: status()["bytes_verified"] > verified)
        assert len(ask("default", "evs")["qps"]) == 1
        assert "FAILED" in said("down", status=1)


def test_collectives_and_permutations_loop_on_the_same_qps(tmp_path):
    scenario = """
    fabric: {planes: 1}
    workload: [{kind: all_reduce, size: 64KiB}, {kind: permutation, size: 64KiB}]
    """
    with lab_up(tmp_path, scenario=scenario):
        first = ask("default", "evs")["qps"]
        until(lambda: status()["rounds"] > 12)
        assert [qp["qp"] for qp in ask("default", "evs")["qps"]] == [qp["qp"] for qp in first]
        said("down")
    said("run", "out/replay.yaml", "--backend", "virtual", "--out", "again")
    live, replay = (result_in(tmp_path / name)["flows"] for name in ("out", "again"))
    assert {(f["src"], f["dst"]) for f in live} == {(f["src"], f["dst"]) for f in replay}


def test_a_replay_finds_the_files_of_its_scenario(tmp_path):
    (tmp_path / "weights.bin").write_bytes(content := os.urandom(100_000))
    scenario = "workload: [{kind: write, src: 0, dst: 2, file: weights.bin, save: copy.bin}]"
    with lab_up(tmp_path, scenario=scenario):
        let_rounds_end(2)
        said("down")
    assert (tmp_path / "out/copy.bin").read_bytes() == content
    said("run", "out/replay.yaml", "--backend", "virtual", "--out", "again")
    assert {flow["bytes"] for flow in result_in(tmp_path / "again")["flows"]} == {100_000}


def test_mistakes_are_named_and_leave_the_lab_running(tmp_path):
    assert "no lab is up" in said("status", status=2)
    assert "did you mean live" in said("up", "liev", "--detach", status=2)
    assert "cannot name a lab" in said("status", "--name", "../x", status=2)
    with lab_up(tmp_path, name="stage"):
        for command, hint in [
            (["fail", "switch", "p0-t1-7"], "did you mean p0-t1-"),
            (["fail", "link", "nic0", "nic1"], "nic0 connects to p0-t0-0"),
            (["fail", "plane", "2"], "planes 0 to 1"),
            (["reboot", "p0-t1-0", "--for", "5"], "has no unit"),
            (["loss", "5"], "ambiguous"),
            (["repair", "7"], "nothing is broken"),
            (["exec", "nic0"], "Missing argument"),
            (["shell", "p0-t0-0"], "--backend native"),
            (["up", "--detach"], "already up"),
        ]:
            assert hint in said(command[0], "--name", "stage", *command[1:], status=2)
        assert "did you mean stage" in said("down", "--name", "stag", status=2)
        for do, details in [
            ("dance", {}),
            ("fault", {"fault": 3}),
            ("fault", {"fault": {"kind": "loss", "at": "1us"}}),
            ("repair", {"outage": [1]}),
            ("repair", {"link": "a"}),
            ("capture", {}),
            ("trace", {}),
        ]:
            with pytest.raises(InputError, match=r"\w"):
                ask("stage", do, **details)
        with dial("stage") as connection:
            connection.sendall(b"\xff[\n")
            assert json.loads(connection.makefile().readline())["bad_input"]
        assert ask("stage", "status")["ok"]

        words = {"COMP_WORDS": "octoplane fail link --name stage nic0 p1", "COMP_CWORD": "6"}
        script = "from octoplane.cli.main import octoplane; octoplane(prog_name='octoplane')"
        offered = subprocess.check_output(
            [sys.executable, "-c", script],
            env={**os.environ, **words, "_OCTOPLANE_COMPLETE": "bash_complete"},
        )
        assert offered.split() == [b"plain,p1-t0-0"]
    assert "_OCTOPLANE_COMPLETE" in said("completion", "zsh")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_name_is_free_however_its_lab_ended(ending, tmp_path):
    command = [*OCTOPLANE, "up", "--backend", "virtual", "--out", "first"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as lab:
        until(running_labs)
        status()
        lab.send_signal(ending)
    assert running_labs() == []
    assert (tmp_path / "first/result.json").exists() == (ending == signal.SIGTERM)
    with lab_up(tmp_path):
        assert running_labs() == ["default"]


def test_a_folder_that_others_can_enter_is_refused(tmp_path):
    (tmp_path / "octoplane").mkdir()
    (tmp_path / "octoplane").chmod(0o755)
    assert "yours alone" in said("status", status=2)


def test_commands_import_nothing_heavy():
    script = "import sys, octoplane.cli.main, octoplane.lab.live.capture; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"scapy", "pydantic", "networkx", "numpy", "grpc", "aiohttp"} & set(loaded)
