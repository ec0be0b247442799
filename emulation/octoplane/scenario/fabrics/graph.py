"""`kind: graph`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from octoctl.model.fabric import Fabric
from octoctl.routing.detours import MAX_EXTRA_HOPS
from octoplane.scenario.fabrics import FabricSpec
from octoplane.scenario.fields import Duration, Name, Rate, Whole, written
from octoplane.scenario.topology_files.formats import open_topology, read_topology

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
