"""What starts quickly, and what the wheel holds. `make lint` checks the layers."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from tests.support import octoplane

ROOT = Path(__file__).parents[1]


def test_help_imports_nothing_heavy():
    script = "import sys, octoplane.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"click"} == {"click", "scapy", "networkx", "pydantic", "numpy", "grpc"} & set(loaded)


def test_the_schema_describes_the_scenario_keys():
    schema = json.loads(octoplane("schema").stdout)
    assert {"fabric", "transport", "workload", "faults"} <= schema["properties"].keys()
    assert "for" in schema["$defs"]["LinkDown"]["properties"]


def test_the_wheel_holds_every_file_that_the_product_reads(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    shipped = set(zipfile.ZipFile(wheel).namelist())
    needed = {
        path.relative_to(ROOT / root).as_posix()
        for root in ("controller", "emulation")
        for path in (ROOT / root).rglob("*.*")
        if path.suffix != ".pyc"
    }
    assert needed | {"octoctl/p4src/compiled/fabric.json", "octoctl/p4src/usid.p4"} <= shipped
