"""`fabric:`. A family is one module here, with a model whose `build` calls its builder."""

from abc import abstractmethod
from pathlib import Path

from octoctl.topology.fabric import Fabric
from octoplane.runtime.service import Service
from octoplane.scenario.fields import Spec


class FabricSpec(Spec):
    @abstractmethod
    def build(self, directory: Path) -> Fabric:
        """`directory` is the scenario's, where its relative paths start."""

    def services(self, fabric: Fabric) -> list[Service]:
        return []
