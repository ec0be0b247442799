"""The default slowdown, from this machine's measured speed and the traffic to come."""

import math
import os
import time

from octoctl.model.units import SECOND, serialisation_ps
from octoplane.backends.base import LabConfig

# Data packets a second that two cores carry across three switches with fidelity to spare,
# on a machine where `_probe_s` gives the reference. See docs/performance.md.
_PACKETS_PER_SECOND = {"bmv2": 2_000, "native": 6_000}
_PROBE_TURNS = 100_000
_REFERENCE_PROBE_S = 0.06
_REFERENCE_HOPS = 4
# However light the traffic, a round trip must outlast an ordinary scheduling hiccup.
_SHORTEST_ROUND_TRIP_S = 0.09
_STEPS = (1, 1.5, 2, 3, 4, 5, 6, 8, 10)


def round_up(slowdown: float) -> int:
    """To a number that is easy to type."""
    decade = 10 ** math.floor(math.log10(max(10, slowdown)))
    return next(int(step * decade) for step in _STEPS if step * decade >= slowdown)


def default_slowdown(kind: str, lab_config: LabConfig, senders: int) -> int:
    fabric, frame_bytes = lab_config.fabric, lab_config.transport.frame_bytes
    nic_pps = sum(
        SECOND / serialisation_ps(frame_bytes, wire.rate_bps)
        for wire in fabric.ports(fabric.nics[0])
    )
    offered_pps = senders * nic_pps * max(1, fabric.longest_path_hops() / _REFERENCE_HOPS)
    speed = min(1.0, _REFERENCE_PROBE_S / _probe_s()) * min(len(os.sched_getaffinity(0)), 2) / 2
    round_trip_s = fabric.longest_round_trip_ps(frame_bytes) / SECOND
    return round_up(
        max(
            offered_pps / (_PACKETS_PER_SECOND[kind] * speed), _SHORTEST_ROUND_TRIP_S / round_trip_s
        )
    )


def _probe_s() -> float:
    """The wall time of a fixed piece of Python, so a busy machine counts as a slow one."""
    started = time.perf_counter()
    sum(len(number.to_bytes(8, "big") + bytes(4096)) for number in range(_PROBE_TURNS))
    return time.perf_counter() - started
