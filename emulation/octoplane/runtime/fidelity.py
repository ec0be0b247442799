"""Whether the machine kept up with the slowed clock."""

from octoctl.model.units import microseconds
from octoplane.backends.base import HostReport
from octoplane.backends.mininet.capacity import round_up
from octoplane.records.result import Fidelity

# As shares of a round trip. One stall of half a round trip is less than a sender allows for
# reordering. A packet and its SACK are handled 16 times, so the mean adds 16% at most,
# which the window, at one and a half round trips, absorbs.
_WORST_LATENESS = 0.5
_MEAN_LATENESS = 0.01


def judge(report: HostReport, slowdown: float | None, round_trip_ps: int) -> Fidelity:
    excess = max(
        report.worst_late_ps / (_WORST_LATENESS * round_trip_ps),
        report.mean_late_ps / (_MEAN_LATENESS * round_trip_ps),
    )
    ok = excess <= 1 and not report.drops
    advice = None if ok or slowdown is None else round_up(slowdown * min(4, max(2, excess)))
    return Fidelity(
        ok=ok,
        worst_late_us=microseconds(report.worst_late_ps),
        mean_late_us=microseconds(report.mean_late_ps),
        suggested_slowdown=advice,
    )
