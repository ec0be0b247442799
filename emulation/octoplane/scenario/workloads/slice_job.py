"""`kind: slice_job`."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from octoctl.fabrics.torus.builder import PodFabric, require_routable
from octoctl.fabrics.torus.geometry import Torus, parse_shape
from octoctl.model.errors import InputError
from octoplane.scenario.fabrics.torus import Shape
from octoplane.scenario.fields import Size, Time, Whole
from octoplane.scenario.limits import Needs
from octoplane.scenario.workloads import Setting, WorkloadSpec
from octoplane.workloads.base import Workload
from octoplane.workloads.slice_job import SliceJob, Steps


class SliceJobSpec(WorkloadSpec):
    """A job that asks a pod for a slice. Each step is `compute`, then an all-to-all in which
    `size` is the whole buffer of one chip."""

    kind: Literal["slice_job"]
    shape: Shape
    twisted: bool = False
    size: Size
    steps: Whole = Field(default=1, ge=1)
    compute: Time = 0
    checkpoint_every: Whole = Field(default=1, ge=1)

    def needs(self, nics: int, directory: Path) -> Needs:
        chips = self._torus().chips
        return Needs(flows=self.steps * chips * (chips - 1))

    def build(self, setting: Setting) -> Workload:
        fabric = setting.fabric
        if not isinstance(fabric, PodFabric):
            raise InputError(f"slice_job needs a fabric of kind pod, not {fabric.kind}")
        torus = self._torus()
        if (needed := len(fabric.pod.cube.corners(torus))) > fabric.pod.cubes:
            raise InputError(f"{torus} takes {needed} cubes, and the pod has {fabric.pod.cubes}")
        if self.size < torus.chips:
            raise InputError(f"size must be at least a byte for each of the {torus.chips} chips")
        steps = Steps(self.steps, self.compute, self.size // torus.chips, self.checkpoint_every)
        return SliceJob(torus, steps, self.at)

    def _torus(self) -> Torus:
        torus = Torus(parse_shape(self.shape), self.twisted)
        require_routable(torus)
        return torus
