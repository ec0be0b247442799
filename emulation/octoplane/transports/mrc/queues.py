"""The size of the switches' data queues under MRC, and their ECN thresholds."""

import math
from dataclasses import dataclass

from octoctl.model.errors import InputError
from octoctl.model.units import serialisation_ps
from octoctl.routing.tables import QueuePolicy

MAX_PACKETS = 100_000
_MIN_DEPTH = 8


@dataclass(frozen=True)
class QueueSizing:
    """Unless `depth` is given, a queue holds a bandwidth-delay product: that of `nic_rate_bps`
    if it is set, or else that of its own port, so that slow and fast ports drain in the same
    time. All counts are in packets."""

    frame_bytes: int
    round_trip_ps: int
    trimming: bool = True
    depth: int | None = None
    ecn_min: int | None = None
    ecn_max: int | None = None
    nic_rate_bps: int | None = None

    def policy(self, rate_bps: int) -> QueuePolicy:
        depth = self._depth(rate_bps)
        ecn_max = self.ecn_max or max(round(0.8 * depth), (self.ecn_min or 0) + 1)
        ecn_min = min(round(0.2 * depth), ecn_max - 1) if self.ecn_min is None else self.ecn_min
        if ecn_min >= ecn_max:
            raise InputError(f"ecn_min ({ecn_min}) must be below ecn_max ({ecn_max})")
        return QueuePolicy(depth, self.trimming, ecn_min, ecn_max)

    def packet_ps(self, rate_bps: int) -> int:
        return serialisation_ps(self.frame_bytes, rate_bps)

    def drain_ps(self, rate_bps: int) -> int:
        """The time that a port takes to send a full queue."""
        return self._depth(rate_bps) * self.packet_ps(rate_bps)

    def _depth(self, rate_bps: int) -> int:
        bdp_packets = math.ceil(self.round_trip_ps / self.packet_ps(self.nic_rate_bps or rate_bps))
        return self.depth or min(max(_MIN_DEPTH, bdp_packets), MAX_PACKETS)
