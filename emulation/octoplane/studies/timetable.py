"""Schedules a matrix of bytes, and gives the schedule in the units that users read."""

import numpy as np

from octoctl.fabrics.optical.schedule import Switching, largest_line
from octoctl.fabrics.optical.schedulers import SCHEDULERS, eclipse
from octoctl.model.errors import InputError
from octoctl.model.units import SECOND, US
from octoplane.records.timetable import Slot, Timetable
from octoplane.scenario.demand import Demand

# Keeps the sum of a whole matrix inside 64 bits.
_LONGEST_PS = 3600 * SECOND


def make_timetable(
    demand: Demand, algorithm: str, rate_bps: int, switching: Switching, window_ps: int | None
) -> Timetable:
    """What a port sends to itself never enters the fabric, and is left out."""
    crossing = demand.bytes.copy()
    np.fill_diagonal(crossing, 0)
    if largest_line(crossing) * 8 * SECOND // rate_bps > _LONGEST_PS:
        raise InputError("the busiest port needs more than the limit of 3600s at that rate")
    times = (-(-crossing.astype(object) * 8 * SECOND // rate_bps)).astype(np.int64)
    if window_ps is None:
        schedule = SCHEDULERS[algorithm](times, switching)
    else:
        schedule = eclipse(times, switching, window_ps)
    left = schedule.leftover.astype(object) * rate_bps // (8 * SECOND)
    left_bytes = int(np.minimum(left, crossing).sum())
    slots, now_ps = [], 0
    for slot in schedule.slots:
        now_ps += switching.dark
        slots.append(
            Slot(
                start_us=_us(now_ps),
                duration_us=_us(slot.duration),
                circuits=slot.circuits,
                busy_us=[_us(served) for served in slot.served],
            )
        )
        now_ps += slot.duration
    packets_ps = switching.packet_time(times)
    return Timetable(
        algorithm=algorithm,
        ports=demand.names,
        rate_gbps=rate_bps / 1e9,
        reconfig_us=_us(switching.dark),
        packet_share=switching.packet_share,
        finish_us=None if schedule.finish is None else _us(schedule.finish),
        bound_us=_us(switching.bound(times)),
        packets_only_us=None if packets_ps is None else _us(packets_ps),
        circuit_bytes=int(crossing.astype(object).sum()) - left_bytes,
        leftover_bytes=left_bytes,
        diagonal_bytes=int(demand.bytes.trace()),
        slots=slots,
    )


def _us(time_ps: int) -> float:
    # Not rounded to the nanosecond: a short slot would vanish, and durations would not add up.
    return time_ps / US
