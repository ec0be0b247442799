"""NSCC, the Ultra Ethernet sender's congestion control: a window steered by ECN and delay.

| ECN | delay below target      | delay at or above target |
|-----|-------------------------|--------------------------|
| no  | proportional increase   | fair increase            |
| yes | nothing: change path    | multiplicative decrease  |
"""

from typing import Final

from octoctl.units import US
from octoplane.mrc.congestion import PathProfile

# The network for which the constants are given: 100 Gb/s and 12 µs.
_REFERENCE_BDP_BYTES: Final = 150_000
_REFERENCE_RTT_PS: Final = 12 * US
_DELAY_WEIGHT: Final = 0.0125
_GAMMA: Final = 0.8
_NEAR_ZERO_DELAY_PS: Final = US
_ADJUST_PACKETS: Final = 8


class Nscc:
    """It has the interface of `CongestionControl`."""

    def __init__(self, path: PathProfile) -> None:
        self.path = path
        self._base_rtt_ps, self._packet_bytes = path.base_rtt_ps, path.packet_bytes
        self.window_bytes = self._max_window_bytes = float(path.max_window_bytes)
        # Gains and target follow the fabric, not the path: flows that share a queue get equal
        # shares only if they answer it alike.
        scale = path.bdp_bytes * path.fabric_rtt_ps / path.base_rtt_ps / _REFERENCE_BDP_BYTES
        self._target_ps = path.fabric_rtt_ps * (0.75 if path.trimming else 1.0)
        self._alpha = 4 * scale * path.packet_bytes / _REFERENCE_RTT_PS
        self._fair = 5 * scale * path.packet_bytes
        self._eta = 0.15 * scale * path.packet_bytes
        self._fast = 0.25 * scale
        self._average_delay_ps = 0.0
        self._increase = 0.0
        self._bytes_since_adjust = 0
        self._adjusted_ps = self._eta_ps = self._decreased_ps = 0
        self._bytes_without_delay = 0
        self._period_ends_ps = 0
        self._period_bytes = 0
        self._period_congested = False
        self._bytes_to_ignore = 0
        self._trimming_until_ps = 0

    def on_sack(
        self, now_ps: int, acked_bytes: int, rtt_ps: int, marked: bool, inflight_bytes: int
    ) -> None:
        # The last hop never marks, so there a recent trim stands in for ECN. Otherwise an
        # incast would keep taking the fair increase, and lose half its packets to trimming.
        marked = marked or now_ps < self._trimming_until_ps
        delay_ps = max(0, rtt_ps - self._base_rtt_ps)
        self._average_delay_ps += _DELAY_WEIGHT * (delay_ps - self._average_delay_ps)
        self._period_bytes += acked_bytes
        self._bytes_since_adjust += acked_bytes
        self._bytes_to_ignore -= acked_bytes
        if delay_ps > 4 * self._target_ps:
            self._period_congested = True
        if now_ps >= self._period_ends_ps and self._quick_adapt(now_ps, inflight_bytes):
            return
        if marked and self._bytes_to_ignore > 0:
            return

        if marked or delay_ps >= _NEAR_ZERO_DELAY_PS:
            self._bytes_without_delay = 0
        else:
            self._bytes_without_delay += acked_bytes
        if marked:
            if delay_ps >= self._target_ps:
                self._decrease(now_ps)
        elif self._bytes_without_delay > self.window_bytes:
            self.window_bytes += self._fast * acked_bytes
        elif delay_ps < self._target_ps:
            self._increase += self._alpha * acked_bytes * (self._target_ps - delay_ps)
        else:
            self._increase += self._fair * acked_bytes
        self._adjust(now_ps)

    def on_loss(self, now_ps: int, lost_bytes: int, trimmed: bool, inflight_bytes: int) -> None:
        if trimmed:
            self._period_congested = True
            self._trimming_until_ps = now_ps + self.path.fabric_rtt_ps
        self._bytes_without_delay = 0
        self._bytes_to_ignore -= lost_bytes
        if now_ps >= self._period_ends_ps and self._quick_adapt(now_ps, inflight_bytes):
            return
        if self._bytes_to_ignore < 0:
            self._set(self.window_bytes - lost_bytes)

    def _quick_adapt(self, now_ps: int, inflight_bytes: int) -> bool:
        """After a congested period that delivered little, the window is what it delivered."""
        adapt = (
            self._period_ends_ps > 0
            and self._period_congested
            and self._period_bytes < self._max_window_bytes / 8
        )
        if adapt:
            self._set(self._period_bytes)
            self._bytes_to_ignore = inflight_bytes
        self._period_ends_ps = now_ps + int(self._base_rtt_ps + self._target_ps)
        self._period_bytes = 0
        self._period_congested = False
        return adapt

    def _decrease(self, now_ps: int) -> None:
        average = self._average_delay_ps
        if average > self._target_ps and now_ps - self._decreased_ps >= self._base_rtt_ps:
            self.window_bytes *= max(1 - _GAMMA * (average - self._target_ps) / average, 0.5)
            self._decreased_ps = now_ps

    def _adjust(self, now_ps: int) -> None:
        window = self.window_bytes
        if (
            self._bytes_since_adjust >= _ADJUST_PACKETS * self._packet_bytes
            or now_ps - self._adjusted_ps >= self._base_rtt_ps
        ):
            window += self._increase / window
            self._increase = 0.0
            self._bytes_since_adjust = 0
            self._adjusted_ps = now_ps
            if now_ps - self._eta_ps >= self._base_rtt_ps:
                window += self._eta
                self._eta_ps = now_ps
        self._set(window)

    def _set(self, window_bytes: float) -> None:
        self.window_bytes = max(
            float(self._packet_bytes), min(window_bytes, self._max_window_bytes)
        )
