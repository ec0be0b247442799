"""`kind: ocs_bcube`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from octoctl.control.plane import Controller
from octoctl.fabrics.optical.bcube_builder import OcsBCube
from octoctl.model.errors import InputError
from octoctl.model.fabric import Fabric
from octoplane.scenario.fabrics import FabricSpec
from octoplane.scenario.fields import AS_KEYWORD, Duration, Rate, Share, Time, Whole, written
from octoplane.scenario.presets import Reconfig

StrategyName = Annotated[Literal["one_shot", "real_time", "pre_planned"], AS_KEYWORD]


class BCubeSpec(FabricSpec):
    """`radix` to the power `levels` GPUs, each with `fibres` at `link_rate` for every level."""

    kind: Literal["ocs_bcube"]
    levels: Whole = Field(default=2, ge=1, le=8)
    radix: Whole = Field(default=4, ge=2, le=512)
    fibres: Whole = Field(default=4, ge=1, le=64)
    epsilon: Share = written("50%")
    reconfig: Reconfig = written("wavelength")
    strategy: StrategyName = "pre_planned"
    min_share: Share = written("5%")
    threshold: Time = 0
    link_rate: Rate = written("100Gb/s")
    link_delay: Duration = written("1us")

    @property
    def cube(self) -> OcsBCube:
        return OcsBCube(self.levels, self.radix, self.fibres, self.epsilon)

    def build(self, directory: Path) -> Fabric:
        if self.min_share > 0.25:
            raise InputError("min_share must be at most 25%, since four domains may each keep it")
        return self.cube.build(self.link_rate, self.link_delay)

    def controllers(self, fabric: Fabric) -> list[Controller]:
        # Every scenario imports this module, and SciPy is slow to load.
        from octoctl.fabrics.optical.bcube_controller import BCubeController, Strategy

        strategy = Strategy(self.strategy, self.min_share, self.threshold)
        return [BCubeController(self.cube, strategy, self.reconfig)]
