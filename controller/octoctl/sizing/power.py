"""A cluster's power, as the sum of its parts at ACTINA's reported figures."""

import math
from typing import Final, NamedTuple

from octoctl.topology.bcube import OcsBCube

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


def ocs_fat_tree_power(cube: OcsBCube, gpu_bps: int) -> Power:
    """Two levels with as many fibres to a GPU as the cube. Each takes two leaf ports and one
    on a spine."""
    return direct_power(cube.gpus, gpu_bps, 3 * cube.ocs_ports)


def packet_fat_tree_power(gpus: int, gpu_bps: int) -> Power:
    """A non-blocking plane for each port of a GPU, with as few tiers as reach them all."""
    half = PACKET_SWITCH_PORTS // 2
    tiers = max(1, math.ceil(math.log(gpus / 2, half) - 1e-9))
    ports = (2 * tiers - 1) * gpus * gpu_bps / PACKET_PORT_BPS
    alone = direct_power(gpus, gpu_bps)
    return alone._replace(
        transmitters_w=2 * tiers * alone.transmitters_w,
        switches_w=ports * PACKET_SWITCH_W / PACKET_SWITCH_PORTS,
    )
