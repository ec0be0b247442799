"""The result's `graph` key, for a fabric that was read from a topology file."""

from collections.abc import Sequence

from octoctl.fabrics.graph.builder import GraphFabric
from octoplane.records.result import GraphResult, Sections
from octoplane.runtime.reporter import Reporter
from octoplane.workloads.base import Flow


class HostNames(Reporter):
    """Says which host of the file each NIC was, since results name NICs by number."""

    def __init__(self, fabric: GraphFabric) -> None:
        self._fabric = fabric

    def report(self, flows: Sequence[Flow]) -> Sections:
        hosts = {nic: host for host, nic in self._fabric.nic_of.items()}
        return Sections(graph=GraphResult(hosts=hosts, left_out=self._fabric.left_out))

    def warnings(self, flows: Sequence[Flow]) -> list[str]:
        return self._fabric.warnings
