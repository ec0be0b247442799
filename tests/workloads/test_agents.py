"""A host agent must import nothing while the clock runs."""

import subprocess
import sys

from octoplane.nic.control import NicControl
from tests.support import run


def test_an_agent_starts_with_every_operation_on_its_nic_imported():
    script = (
        "import sys, octoplane.backends.mininet.agent, octoplane.transports.mrc.transport\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"octoplane.nic.control", "octoplane.transports.mrc.ev_control"} <= set(loaded)


def test_every_rank_of_a_later_ring_loads_numpy_before_time_zero(monkeypatch):
    loaded = set()
    monkeypatch.setattr(
        NicControl, "preload", lambda self, _: loaded.add((self._nic().number, self._nic().now_ps))
    )
    model = {"layers": 2, "hidden": 8, "sequence": 8}
    assert run(workload=[{"kind": "training", "model": model, "pp": 2, "dp": 2}])["ok"]
    assert loaded == {(nic, 0) for nic in range(4)}
