"""The entries of `faults:`."""

from abc import abstractmethod

from pydantic import Field

from octoctl.model.fabric import Fabric
from octoctl.model.outage import Outage
from octoplane.scenario.fields import Duration, Spec, Time


class FaultSpec(Spec):
    at: Time = 0

    @property
    def outage_count(self) -> int:
        return 1

    @abstractmethod
    def outages(self, fabric: Fabric) -> list[Outage]: ...


class LastingFault(FaultSpec):
    """One outage, from `at`. With no `for`, it stays."""

    lasts: Duration | None = Field(default=None, alias="for")

    def outages(self, fabric: Fabric) -> list[Outage]:
        return [self.outage(fabric).timed(self.at, self.lasts)]

    @abstractmethod
    def outage(self, fabric: Fabric) -> Outage: ...
