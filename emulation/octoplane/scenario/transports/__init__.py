"""`transport:`, one module for each."""

from abc import abstractmethod
from pathlib import Path

from octoctl.control.plane import Controller
from octoctl.model.errors import InputError
from octoctl.model.fabric import Fabric
from octoctl.model.units import US
from octoplane.nic.transport import Transport
from octoplane.scenario.fabrics import Parts
from octoplane.scenario.fields import Spec


def require_longer_timeout(timeout_ps: int, round_trip_ps: int) -> None:
    if timeout_ps <= round_trip_ps:
        raise InputError(f"timeout must exceed the round trip of {round_trip_ps / US:.3g}us")


class TransportSpec(Spec):
    def require_room(self, parts: Parts, flows: int) -> None:
        """Refuse a run that is too large for this transport."""

    @abstractmethod
    def build(self, fabric: Fabric, directory: Path) -> Transport: ...

    @property
    def runs_user_code(self) -> bool:
        """Whether `build` loads a plugin."""
        return False

    def controllers(self, fabric: Fabric) -> list[Controller]:
        """Make the controllers that this transport needs while it runs."""
        return []
