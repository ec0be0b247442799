"""A cluster's power, as the sum of its parts at ACTINA's reported figures."""

from typing import Final, NamedTuple

from octoctl.fabrics.clos.sizing import fewest_tiers
from octoctl.fabrics.optical.bcube_builder import OcsBCube

GPU_W: Final = 700
TRANSMITTER_PJ_PER_BIT: Final = 5
OCS_PORT_W: Final = 3.8
PACKET_SWITCH_W: Final = 275
PACKET_SWITCH_PORTS: Final = 72
# No rate is reported for those ports. Power is taken as linear in rate from this one.
PACKET_PORT_BPS: Final = 400 * 10**9


class Power(NamedTuple):
    gpus_w: float
    transmitters_w: float
    switches_w: float

    @property
    def total_w(self) -> float:
        return sum(self)


def direct_power(gpus: int, gpu_bps: int, ocs_ports: int = 0) -> Power:
    """Light runs from GPU to GPU, so only the GPUs transmit."""
    transmitters_w = gpus * gpu_bps * TRANSMITTER_PJ_PER_BIT / 10**12
    return Power(gpus * GPU_W, transmitters_w, ocs_ports * OCS_PORT_W)


def bcube_power(cube: OcsBCube, gpu_bps: int) -> Power:
    return direct_power(cube.gpus, gpu_bps, cube.ocs_ports)


def ocs_fat_tree_power(cube: OcsBCube, gpu_bps: int, tiers: int) -> Power:
    """A tree for each fibre that a GPU has in the cube. A fibre takes one port in the top tier,
    and two in each of the others."""
    return direct_power(cube.gpus, gpu_bps, (2 * tiers - 1) * cube.ocs_ports)


def packet_fat_tree_power(gpus: int, gpu_bps: int) -> Power:
    """A non-blocking plane for each port of a GPU, with as few tiers as reach them all."""
    tiers = fewest_tiers(gpus, PACKET_SWITCH_PORTS)
    ports = (2 * tiers - 1) * gpus * gpu_bps / PACKET_PORT_BPS
    alone = direct_power(gpus, gpu_bps)
    return alone._replace(
        transmitters_w=2 * tiers * alone.transmitters_w,
        switches_w=ports * PACKET_SWITCH_W / PACKET_SWITCH_PORTS,
    )
