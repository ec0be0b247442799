"""Paths in a rail fabric. Plane 0 is the network and plane 1 is NVLink; a pair uses one."""

from dataclasses import dataclass, field

from octoctl.fabrics.rail.sizing import RailTree
from octoctl.routing.mesh import Gate, Mesh, MeshPaths


@dataclass(frozen=True)
class RailRouter:
    """The builder fills the lists, by GPU. The mesh holds leaves, spines and cores only."""

    tree: RailTree
    mesh: Mesh = field(default_factory=Mesh)
    network: list[Gate] = field(default_factory=list)
    nvlink: list[Gate] = field(default_factory=list)

    def paths(self, src: int, dst: int) -> MeshPaths:
        tree = self.tree
        inside = [(self.nvlink[src], self.nvlink[dst])] if self.nvlink else []
        if src == dst:
            return MeshPaths(self.mesh, [(self.network[src],) * 2, *inside], loops=True)
        if tree.domain_of(src) == tree.domain_of(dst):
            return MeshPaths(self.mesh, [None, *inside])
        across = (self._way_out(src, tree.exit_of(src, dst)), self.network[dst])
        return MeshPaths(self.mesh, [across, *[None] * len(inside)])

    def _way_out(self, src: int, exit_gpu: int) -> Gate:
        gate = self.network[exit_gpu]
        if exit_gpu == src:
            return gate
        own_switch = self.network[src].inward[0]
        return gate._replace(inward=(own_switch, *self.nvlink[src].inward, *gate.inward))
