"""The slowed wall clock, shared by every process of a lab."""

import time
from typing import NamedTuple

from octoctl.model.fabric import Fabric

_LONGEST_NAP_WALL_PS = 250_000_000


class SlowClock(NamedTuple):
    """Fabric time is zero at `epoch_ns` of the monotonic clock."""

    epoch_ns: int
    slowdown: float

    def now_ps(self) -> int:
        return int((time.monotonic_ns() - self.epoch_ns) * 1000 / self.slowdown)

    def seconds_until(self, time_ps: int) -> float:
        return max(0.0, (time_ps - self.now_ps()) * self.slowdown / 1e12)


class Slack(NamedTuple):
    """How a link's delay is spent. The relay and the agents run behind the clock by their lags,
    so that frames which the machine delays by less still take effect at their exact times.
    An agent wakes at most once a nap."""

    relay_lag_ps: int
    agent_lag_ps: int
    nap_ps: int


def slack(fabric: Fabric, slowdown: float) -> Slack:
    delay_ps = min(wire.delay_ps for wire in fabric.wires)
    nap_ps = min(delay_ps // 6, int(_LONGEST_NAP_WALL_PS / slowdown))
    return Slack(delay_ps, 2 * nap_ps, nap_ps)
