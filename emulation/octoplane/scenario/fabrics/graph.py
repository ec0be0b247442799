"""`kind: graph`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from octoctl.fabrics.graph.builder import GraphFabric
from octoctl.model.fabric import Fabric
from octoctl.routing.detours import MAX_EXTRA_HOPS
from octoplane.runtime.runtime import Runtime
from octoplane.runtime.service import Service
from octoplane.scenario.fabrics import FabricSpec
from octoplane.scenario.fields import Duration, Name, Rate, Whole, written
from octoplane.scenario.topology_files.formats import open_topology, read_topology
from octoplane.workloads.base import Flow

_Names = Annotated[
    list[Name], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


class GraphSpec(FabricSpec):
    """A topology from networkx node-link JSON or a containerlab file. `hosts` names the nodes
    that become NICs, with * for any text, where the file does not make that plain. Paths may be
    `extra_hops` longer than the shortest."""

    kind: Literal["graph"]
    file: str
    hosts: _Names = Field(default=[])
    extra_hops: Whole = Field(default=0, ge=0, le=MAX_EXTRA_HOPS)
    link_rate: Rate = written("100Gb/s")
    link_delay: Duration = written("1us")

    def build(self, directory: Path) -> Fabric:
        draft = read_topology(open_topology(directory / self.file))
        return draft.build(self.hosts, self.link_rate, self.link_delay, self.extra_hops)

    def services(self, fabric: Fabric) -> list[Service]:
        assert isinstance(fabric, GraphFabric)
        return [_HostNames(fabric)]


class _HostNames(Service):
    """Results name NICs by number, so they also say which host each one was."""

    def __init__(self, fabric: GraphFabric) -> None:
        self._fabric = fabric

    def prepare(self, runtime: Runtime) -> None:
        """It only reports."""

    def report(self, runtime: Runtime, flows: Sequence[Flow]) -> dict[str, Any]:
        hosts = {nic: host for host, nic in self._fabric.nic_of.items()}
        return {"graph": {"hosts": hosts, "left_out": self._fabric.left_out}}

    def warnings(self, flows: Sequence[Flow]) -> list[str]:
        return self._fabric.warnings
