"""The default slowdown, from this machine's measured speed and the traffic to come."""

import math
import os
import time

from octoctl.units import SECOND, serialisation_ps
from octoplane.backends.base import Blueprint
from octoplane.wire.packet import Packet
from octoplane.wire.path_header import PathHeader

# Data packets a second that two cores carry across three switches with fidelity to spare,
# on a machine where `_frame_cost_s` gives the reference. See docs/performance.md.
_PACKETS_PER_SECOND = {"bmv2": 2_000, "native": 4_000}
_REFERENCE_FRAME_S = 5.5e-6
_REFERENCE_HOPS = 4
# However light the traffic, a round trip must outlast an ordinary scheduling hiccup.
_SHORTEST_ROUND_TRIP_S = 0.09
_STEPS = (1, 1.5, 2, 3, 4, 5, 6, 8, 10)


def round_up(slowdown: float) -> int:
    """To a number that is easy to type."""
    decade = 10 ** math.floor(math.log10(max(10, slowdown)))
    return next(int(step * decade) for step in _STEPS if step * decade >= slowdown)


def default_slowdown(kind: str, blueprint: Blueprint, senders: int) -> int:
    fabric, frame_bytes = blueprint.fabric, blueprint.transport.frame_bytes
    nic_pps = sum(
        SECOND / serialisation_ps(frame_bytes, wire.rate_bps)
        for wire in fabric.ports(fabric.nics[0])
    )
    offered_pps = senders * nic_pps * max(1, fabric.longest_path_hops() / _REFERENCE_HOPS)
    speed = (
        min(1.0, _REFERENCE_FRAME_S / _frame_cost_s()) * min(len(os.sched_getaffinity(0)), 2) / 2
    )
    round_trip_s = fabric.longest_round_trip_ps(frame_bytes) / SECOND
    return round_up(
        max(
            offered_pps / (_PACKETS_PER_SECOND[kind] * speed), _SHORTEST_ROUND_TRIP_S / round_trip_s
        )
    )


def _frame_cost_s() -> float:
    """The wall time to build and read one frame, so a busy machine counts as a slow one."""
    header = PathHeader(src=0, dst=1, ev=0, usids=(1,), udp_port=1)
    transport, payload, frames = bytes(36), bytes(4096), 5000
    started = time.perf_counter()
    for _ in range(frames):
        Packet(header.frame(0, transport, payload))
    return (time.perf_counter() - started) / frames
