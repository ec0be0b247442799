"""A host agent imports a function's module at its first call, which may come mid-run."""

import subprocess
import sys

from octoplane.nic import vectors
from tests.support import run

CALLS = [f"octoplane.{package}.nic_calls" for package in ("optical", "pod")]


def test_nic_calls_import_no_library_that_an_agent_lacks():
    script = (
        "import sys, octoplane.backends.mininet.agent, octoplane.transports.mrc.transport\n"
        "before = set(sys.modules)\n"
        f"import octoplane.nic.vectors, {', '.join(CALLS)}\n"
        "print(*set(sys.modules) - before)"
    )
    added = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {name.partition(".")[0] for name in added} == {"octoplane"}


def test_every_rank_of_a_later_ring_loads_numpy_before_time_zero(monkeypatch):
    loaded = set()
    monkeypatch.setattr(vectors, "load", lambda nic, _: loaded.add((nic.number, nic.now_ps)))
    model = {"layers": 2, "hidden": 8, "sequence": 8}
    assert run(workload=[{"kind": "training", "model": model, "pp": 2, "dp": 2}])["ok"]
    assert loaded == {(nic, 0) for nic in range(4)}
