"""`kind: hybrid`."""

from pathlib import Path
from typing import Annotated, Literal

from octoctl.control.plane import Controller
from octoctl.fabrics.optical.hybrid_builder import Hybrid
from octoctl.model.fabric import Fabric
from octoplane.scenario.fabrics import FabricSpec
from octoplane.scenario.fields import AS_KEYWORD, Duration, Rate, Share, Whole, written
from octoplane.scenario.presets import Reconfig

Algorithm = Annotated[Literal["bvn", "solstice", "eclipse"], AS_KEYWORD]


class HybridSpec(FabricSpec):
    """An optical circuit switch at `link_rate`, beside a packet switch at `packet_share` of it."""

    kind: Literal["hybrid"]
    nics: Whole = 8
    reconfig: Reconfig = written("wavelength")
    packet_share: Share = written("10%")
    algorithm: Algorithm = "solstice"
    link_rate: Rate = written("100Gb/s")
    link_delay: Duration = written("1us")

    def build(self, directory: Path) -> Fabric:
        return Hybrid(self.nics, self.packet_share, self.link_rate, self.link_delay).build()

    def controllers(self, fabric: Fabric) -> list[Controller]:
        # Every scenario imports this module, and SciPy is slow to load.
        from octoctl.fabrics.optical.hybrid_controller import HybridController
        from octoctl.fabrics.optical.schedulers import SCHEDULERS

        return [HybridController(SCHEDULERS[self.algorithm], self.reconfig, self.packet_share)]
