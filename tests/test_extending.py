"""The examples of docs/extending.md work when they are added to a copy of the source."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
FILES = re.findall(r"^Create `(.+?)`:\n\n```\w+\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
PACKAGES = ("controller", "emulation")


def test_the_new_fabric_workload_fault_and_transport_run_together(tmp_path):
    for folder in (*PACKAGES, "p4src"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    assert len(FILES) == PAGE.count("```python") + PAGE.count("```yaml")
    for name, text in FILES:
        path = (tmp_path / name).resolve()
        assert path.is_relative_to(tmp_path)
        assert not path.exists(), f"the page would overwrite {name}"
        path.write_text(text, encoding="utf-8")

    (command,) = re.findall(r"^```sh\n(octoplane .*)\n```", PAGE, re.MULTILINE)
    search_path = os.pathsep.join(str(tmp_path / folder) for folder in PACKAGES)
    done = subprocess.run(
        [sys.executable, "-m", *shlex.split(command)],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": search_path},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr

    result = json.loads((tmp_path / "runs/ring/result.json").read_text())
    assert result["fabric"] == {"kind": "ring", "planes": 1, "switches": 5, "nics": 5}
    assert result["transport"] == "stop_and_wait"
    flows = [(flow["src"], flow["dst"], flow["verified"]) for flow in result["flows"]]
    assert flows == [("nic0", "nic2", True), ("nic2", "nic4", True)]
    (fault,) = result["faults"]
    assert (fault["kind"], fault["outcome"]) == ("nic_down", "stalled")
    assert fault["lost_packets"] == result["counters"]["retransmits"] > 0
