"""`kind: rail`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from octoctl.fabrics.rail.builder import Rail
from octoctl.fabrics.rail.sizing import PRESETS, RailTree, Wiring, parse_ratio
from octoctl.model.errors import require_at_most, suggest
from octoctl.model.fabric import MAX_SWITCH_PORTS, Fabric
from octoctl.routing.cabling import SWITCH_USIDS
from octoplane.scenario.fabrics import FabricSpec, Parts
from octoplane.scenario.fields import AS_KEYWORD, Duration, Rate, Whole, written
from octoplane.scenario.limits import MAX_LINKS
from octoplane.scenario.text import keyword


def _preset(value: Any) -> str:
    name = keyword(value).replace("_", "-")
    if name not in PRESETS:
        hint = suggest(name, PRESETS) or f"; the presets are {', '.join(PRESETS)}"
        raise ValueError(f"there is no {value}{hint}")
    return name


class RailSpec(FabricSpec):
    """A rail-optimised fat-tree. `preset` gives `rails` and `nvlink_rate` their defaults."""

    kind: Literal["rail"]
    preset: Annotated[str, BeforeValidator(_preset)] = "dgx-h100"
    nodes: Whole = Field(default=4, ge=1, le=MAX_LINKS)
    rails: Whole | None = None
    radix: Whole = RailTree.radix
    oversubscription: Annotated[float, BeforeValidator(parse_ratio)] = 1
    wiring: Annotated[Wiring, AS_KEYWORD] = "rail"
    pxn: bool = False
    link_rate: Rate = written("400Gb/s")
    link_delay: Duration = written("1us")
    nvlink_rate: Rate | None = None

    @property
    def tree(self) -> RailTree:
        preset = PRESETS[self.preset]
        return RailTree(
            self.nodes,
            preset.rails if self.rails is None else self.rails,
            self.radix,
            self.oversubscription,
            self.wiring,
            self.pxn,
            preset.nvlink_nodes,
            preset.downlinks,
        )

    def parts(self) -> Parts:
        rail = self._rail()
        return Parts(rail.tree.gpus, rail.switches)

    def build(self, directory: Path) -> Fabric:
        return self._rail().build()

    def _rail(self) -> Rail:
        nvlink_rate = self.nvlink_rate or PRESETS[self.preset].nvlink_rate_bps
        rail = Rail(self.tree, self.link_rate, self.link_delay, nvlink_rate)
        require_at_most(rail.links, MAX_LINKS, "links")
        require_at_most(rail.switches, len(SWITCH_USIDS), "switches")
        require_at_most(rail.busiest_tier_ports, MAX_SWITCH_PORTS, "ports on a switch")
        return rail
