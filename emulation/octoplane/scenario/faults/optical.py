"""The fault that only a hybrid fabric can have."""

from typing import Literal

from octoctl.fabrics.optical import hybrid_builder as hybrid
from octoctl.model.errors import InputError
from octoctl.model.fabric import Fabric
from octoctl.model.outage import Outage
from octoplane.scenario.faults import LastingFault
from octoplane.scenario.fields import NicName


class CircuitDown(LastingFault):
    """A NIC's outgoing circuit carries nothing, wherever it is aimed. No NIC is told."""

    kind: Literal["circuit_down"]
    nic: NicName

    def outage(self, fabric: Fabric) -> Outage:
        if fabric.kind != hybrid.KIND:
            raise InputError(f"circuit_down needs a hybrid fabric; in {fabric.kind} use link_down")
        wire = hybrid.circuit_wire(fabric, fabric.nic_number(self.nic))
        return Outage(self.kind, f"the circuit from {self.nic}", (wire,), dark=False)
