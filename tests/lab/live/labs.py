"""Labs for tests to drive as a user would."""

import json
import time
from contextlib import contextmanager

from octoplane.lab.live.address import running_labs
from octoplane.lab.live.client import ask
from tests.support import SLOWDOWN, octoplane

SMALL = """
fabric: {planes: 2, t0: 2, t1: 2, nics_per_t0: 1}
workload: [{kind: write, src: nic0, dst: nic1, size: 1MiB}]
"""
LINK = ["p0-t0-0", "p0-t1-1"]
SPARE = ["p0-t0-0", "p0-t1-0"]
# A faster lab would take a core from the commands that drive it, and be slow to replay.
VIRTUAL_SLOWDOWN = 6000


def said(*args, status=0, **options):
    done = octoplane(*args, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout if status < 2 else done.stderr


@contextmanager
def lab_up(folder, backend="virtual", scenario=SMALL, name="default", slowdown=None):
    (folder / "lab.yaml").write_text(scenario)
    slowdown = slowdown or SLOWDOWN[backend] or VIRTUAL_SLOWDOWN
    said("up", folder / "lab.yaml", "--detach", "--backend", backend, "--slowdown", slowdown,
         "--out", folder / "out", "--name", name)  # fmt: skip
    try:
        yield
    finally:
        if name in running_labs():
            octoplane("down", "--name", name)


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def status():
    return ask("default", "status")


def let_pass(time_us):
    end_us = status()["t_us"] + time_us
    until(lambda: status()["t_us"] >= end_us)


def let_rounds_end(count):
    last = status()["rounds"] + count
    until(lambda: status()["rounds"] >= last)


def link(ends):
    return next(each for each in status()["links"] if each["ends"] == ends)


def bad_evs():
    (qp,) = ask("default", "evs")["qps"]
    return [(ev["plane"], ev["path"]) for ev in qp["evs"] if ev["state"] == "ASSUMED_BAD"]


def as_json(*args):
    return json.loads(said(*args, "--json"))
