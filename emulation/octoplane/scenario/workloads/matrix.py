"""`kind: matrix`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator

from octoplane.scenario.limits import Needs
from octoplane.scenario.workloads import Setting, WorkloadSpec
from octoplane.scenario.workloads.htsim import count_flows, read_matrix
from octoplane.workloads.base import Workload
from octoplane.workloads.matrix import Matrix

StartUnit = Annotated[
    Literal["us", "ps"], BeforeValidator(lambda unit: str(unit).casefold().replace("μ", "u"))
]


class MatrixSpec(WorkloadSpec):
    """An htsim connection matrix beside the scenario. Node n is `nic<n>`."""

    kind: Literal["matrix"]
    file: str
    start_unit: StartUnit | None = None

    def needs(self, nics: int, directory: Path) -> Needs:
        return Needs(flows=count_flows(directory / self.file))

    def build(self, setting: Setting) -> Workload:
        path, nics = setting.directory / self.file, len(setting.fabric.nics)
        return Matrix(*read_matrix(path, self.start_unit, nics), self.at)
