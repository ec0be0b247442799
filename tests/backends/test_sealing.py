"""A lab leaves nothing behind, however it ends."""

import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import OCTOPLANE, on, result_in

SCENARIO = """
fabric: {planes: 2, t1: 1, nics_per_t0: 1}
workload: [{kind: write, src: nic0, dst: nic1, size: %s}]
"""


def start(tmp_path, backend, size, out="out"):
    (tmp_path / f"{out}.yaml").write_text(SCENARIO % size)
    return subprocess.Popen(
        [*OCTOPLANE, "run", f"{out}.yaml", "--backend", backend, "--out", out],
        cwd=tmp_path,
        env={**os.environ, "LAB_MARK": str(tmp_path), "PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def processes(tmp_path):
    """The live processes that this test started, known by the mark that they inherit."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"LAB_MARK={tmp_path}\0".encode() in (entry / "environ").read_bytes():
                found.append(int(entry.name))
    return found


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_until_running(runner):
    assert any(line.startswith("Slowdown") for line in runner.stdout)


@pytest.mark.parametrize("backend", on("native", "bmv2"))
@pytest.mark.parametrize(
    ("ending", "moment"),
    [(signal.SIGKILL, 2), (signal.SIGKILL, 7), (signal.SIGKILL, "running"), (signal.SIGINT, 7),
     (signal.SIGINT, "running")],
)  # fmt: skip
def test_nothing_remains(backend, ending, moment, tmp_path):
    interfaces = socket.if_nameindex()
    with start(tmp_path, backend, "1GiB") as runner:
        if moment == "running":
            wait_until_running(runner)
        else:
            wait_for(lambda: len(processes(tmp_path)) >= moment)
        assert socket.if_nameindex() == interfaces
        runner.send_signal(ending)
        _, errors = runner.communicate(timeout=60)
    wait_for(lambda: not processes(tmp_path))
    assert "Traceback" not in errors
    assert runner.returncode == (130 if ending == signal.SIGINT else -9)


@pytest.mark.parametrize("backend", on("native", "bmv2"))
def test_two_labs_run_side_by_side(backend, tmp_path):
    runners = [start(tmp_path, backend, "2MiB", out) for out in ("a", "b")]
    assert [runner.communicate(timeout=120)[1] for runner in runners] == ["", ""]
    assert [result_in(tmp_path / out)["ok"] for out in ("a", "b")] == [True, True]
    assert processes(tmp_path) == []


@pytest.mark.parametrize("backend", on("native", "bmv2"))
@pytest.mark.parametrize("victim", ["agent", "switch"])
def test_a_killed_process_ends_the_run_with_its_name(backend, victim, tmp_path):
    with start(tmp_path, backend, "1GiB") as runner:
        wait_until_running(runner)
        ours = [pid for pid in processes(tmp_path) if "bash" not in read(pid, "comm")]
        if victim == "agent":
            chosen = next(pid for pid in ours if "nic1-eth0" in read(pid, "net/dev"))
        else:  # The switches start last.
            chosen = max(ours, key=pid_in_lab)
        os.kill(chosen, signal.SIGKILL)
        _, errors = runner.communicate(timeout=60)
    assert runner.returncode == 1
    assert errors.count("\n") == 1
    named = {
        "agent": "agent of nic1",
        "switch": "native switches" if backend == "native" else "p1-t1-0",
    }
    assert named[victim] in errors
    assert not (tmp_path / "out/result.json").exists()


def read(pid, name):
    return Path(f"/proc/{pid}/{name}").read_text()


def pid_in_lab(pid):
    pids = read(pid, "status").split("NSpid:")[1].partition("\n")[0].split()
    return int(pids[-1]) if len(pids) > 1 else 0
