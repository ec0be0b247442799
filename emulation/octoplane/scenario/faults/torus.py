"""The faults of a torus or a pod."""

from typing import Literal

from octoctl.fabrics.torus.builder import CubeFabric
from octoctl.model.errors import InputError
from octoctl.model.fabric import Fabric
from octoctl.model.outage import Outage
from octoplane.scenario.faults import LastingFault
from octoplane.scenario.fields import Name


def _of_cubes(fabric: Fabric, fault: str) -> CubeFabric:
    if not isinstance(fabric, CubeFabric):
        raise InputError(f"{fault} needs a fabric of kind torus or pod, not {fabric.kind}")
    return fabric


class OcsDown(LastingFault):
    """An optical circuit switch goes dark, and with it one link of every cube."""

    kind: Literal["ocs_down"]
    ocs: Name

    def outage(self, fabric: Fabric) -> Outage:
        return _of_cubes(fabric, self.kind).ocs_down(self.ocs)


class HostDown(LastingFault):
    """A host of four chips stops."""

    kind: Literal["host_down"]
    host: Name

    def outage(self, fabric: Fabric) -> Outage:
        return _of_cubes(fabric, self.kind).host_down(self.host)
