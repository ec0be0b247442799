"""The shape of the source, and the wheel made of it."""

import ast
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import networkx as nx
from hatchling.builders.wheel import WheelBuilder

from tests.support import octoplane

ROOT = Path(__file__).parents[1]
MODULES = {
    ".".join(path.relative_to(ROOT / root).with_suffix("").parts).removesuffix(".__init__"): path
    for root in ("controller", "emulation")
    for path in (ROOT / root).rglob("*.py")
}


def imported(node):
    """Every module that can be imported at run time, inside functions too."""
    if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
        return
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        full = (f"{node.module}.{alias.name}" for alias in node.names)
        yield from (name if name in MODULES else node.module for name in full)
    for child in ast.iter_child_nodes(node):
        yield from imported(child)


IMPORTS = nx.DiGraph(
    (name, other)
    for name, path in MODULES.items()
    for other in imported(ast.parse(path.read_text()))
    if other in MODULES
)


def test_there_is_no_import_cycle():
    assert len(IMPORTS) > 100
    assert [part for part in nx.strongly_connected_components(IMPORTS) if len(part) > 1] == []


def test_the_controller_never_imports_the_emulation():
    edges = [(a, b) for a, b in IMPORTS.edges if a.startswith("octoctl")]
    assert [(a, b) for a, b in edges if b.startswith("octoplane")] == []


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
