"""`transport:`, one module for each."""

from abc import abstractmethod
from pathlib import Path

from octoctl.topology.fabric import Fabric
from octoplane.nic.transport import Transport
from octoplane.runtime.service import Service
from octoplane.scenario.fabrics import Parts
from octoplane.scenario.fields import Spec


class TransportSpec(Spec):
    def require_room(self, parts: Parts, flows: int) -> None:
        """Refuse a run that is too large for this transport."""

    @abstractmethod
    def build(self, fabric: Fabric, directory: Path) -> Transport: ...

    @property
    def runs_user_code(self) -> bool:
        """Whether `build` loads a plugin."""
        return False

    def services(self, fabric: Fabric) -> list[Service]:
        return []
