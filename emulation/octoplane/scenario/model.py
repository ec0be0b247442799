"""A whole scenario."""

from pydantic import Field, field_validator

from octoplane.scenario.fabrics import FabricSpec
from octoplane.scenario.faults import FaultSpec
from octoplane.scenario.fields import Spec, written
from octoplane.scenario.transports import TransportSpec
from octoplane.scenario.workloads import WorkloadSpec

FORMAT_VERSION = 1
MOST_SEED = (1 << 63) - 1


class Scenario(Spec):
    """A fabric, a transport, traffic and faults."""

    version: int = FORMAT_VERSION
    seed: int = Field(default=1, ge=0, le=MOST_SEED)
    fabric: FabricSpec = written({})
    transport: TransportSpec = written({})
    workload: list[WorkloadSpec] = Field(default=[])
    faults: list[FaultSpec] = Field(default=[])

    @field_validator("version")
    @classmethod
    def _known_version(cls, version: int) -> int:
        if version != FORMAT_VERSION:
            raise ValueError(f"this release reads version {FORMAT_VERSION}, not {version}")
        return version
