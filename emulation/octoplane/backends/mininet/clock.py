"""The slowed wall clock, shared by every process of a lab."""

import time
from typing import NamedTuple


class SlowClock(NamedTuple):
    """Fabric time is zero at `epoch_ns` of the monotonic clock."""

    epoch_ns: int
    slowdown: float

    def now_ps(self) -> int:
        return int((time.monotonic_ns() - self.epoch_ns) * 1000 / self.slowdown)

    def seconds_until(self, time_ps: int) -> float:
        return max(0.0, (time_ps - self.now_ps()) * self.slowdown / 1e12)
