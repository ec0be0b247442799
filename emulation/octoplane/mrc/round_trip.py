"""Timestamps, and how much reordering the round trips that they measure can explain."""

from typing import Final

from octoplane.wire import codes

_PEAK_ROUND_TRIPS: Final = 4


class RoundTrips:
    def __init__(self, base_ps: int, queue_ps: int, timeout_ps: int) -> None:
        self.base_ps = base_ps
        # Sixteen bits of 128 ns wrap in 8 ms. Slow fabrics use longer, opaque ticks.
        self.tick_ps = codes.TIMESTAMP_TICK_PS
        self.timestamp_format = codes.TSETH_PRESENT
        while self.tick_ps << 16 < 32 * timeout_ps:
            self.tick_ps *= 2
            self.timestamp_format |= codes.TSETH_OPAQUE
        # A queue can fill before any packet has reported the delay.
        self._unseen_ps = max(queue_ps, base_ps) + base_ps // 4
        self._peak_ps = self._previous_peak_ps = self._peak_ends_ps = 0
        self.delay_ps = 0
        self.reorder_ps = self._unseen_ps

    def timestamp(self, now: int) -> int:
        return now // self.tick_ps & 0xFFFF

    def measure(self, echoed: int, now: int) -> int:
        """The round trip of the packet whose timestamp came back."""
        rtt_ps = ((now // self.tick_ps - echoed) & 0xFFFF) * self.tick_ps
        if now >= self._peak_ends_ps:
            self._previous_peak_ps, self._peak_ps = self._peak_ps, 0
            self._peak_ends_ps = now + _PEAK_ROUND_TRIPS * self.base_ps
        elif rtt_ps - self.base_ps <= self._peak_ps:
            return rtt_ps
        self._peak_ps = max(0, rtt_ps - self.base_ps)
        self.delay_ps = max(self._peak_ps, self._previous_peak_ps)
        self.reorder_ps = self._unseen_ps + self.delay_ps
        return rtt_ps
