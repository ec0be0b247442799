"""`fabric:`. A family is one module here, with a model whose `build` calls its builder."""

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from octoctl.model.fabric import Fabric
from octoplane.scenario.fields import Spec

if TYPE_CHECKING:  # It would bring in Scapy, which tracing a path can do without.
    from octoplane.runtime.service import Service


class Parts(NamedTuple):
    nics: int
    switches: int


class FabricSpec(Spec):
    def parts(self) -> Parts | None:
        """For a family that may be slow to build, so that limits can be checked first."""
        return None

    @abstractmethod
    def build(self, directory: Path) -> Fabric:
        """`directory` is the scenario's, where its relative paths start."""

    def services(self, fabric: Fabric) -> list["Service"]:
        return []
