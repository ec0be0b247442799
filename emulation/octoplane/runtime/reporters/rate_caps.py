"""Warns when an MRC setting, and not the fabric, limits a flow's rate."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from octoctl.control.channel import Channel, Pair
from octoctl.model.units import SECOND, US
from octoctl.routing.survey import Survey
from octoplane.runtime.reporter import Reporter
from octoplane.runtime.runtime import Runtime
from octoplane.transports.mrc.options import PSNS_PER_MPR, MrcOptions
from octoplane.transports.mrc.timing import bdp_packets, derive_timing
from octoplane.workloads.base import Flow


class _Cap(NamedTuple):
    """What a round trip would hold without the setting, in packets."""

    needed_packets: int
    round_trip_ps: int


class RateCaps(Reporter):
    """A QP may have only so many packets in flight, and on a long path those do not fill it."""

    def __init__(self, runtime: Runtime, options: MrcOptions) -> None:
        self._runtime = runtime
        self._options = options
        self._key, self._packets = "mpr", options.mpr * PSNS_PER_MPR
        if options.window_packets is not None and options.window_packets < self._packets:
            self._key, self._packets = "window", options.window_packets
        self._caps: dict[Pair, _Cap] = {}
        self._cap_of = lru_cache(self._find_cap)
        runtime.connect_watchers.append(self._on_connect)

    def warnings(self, flows: Sequence[Flow]) -> list[str]:
        flight_bytes = self._packets * self._options.mtu
        capped = {
            (flow.src, flow.dst)
            for flow in flows
            if flow.bytes > flight_bytes and (flow.src, flow.dst) in self._caps
        }
        if not capped:
            return []
        src, dst = max(sorted(capped), key=self._caps.__getitem__)
        needed_packets, round_trip_ps = self._caps[src, dst]
        rate_gbps = 8 * flight_bytes * SECOND / round_trip_ps / 1e9
        others = f" It limits {len(capped) - 1:,} more pairs of NICs." if len(capped) > 1 else ""
        return [
            f"`{self._key}` limits nic{src} → nic{dst} to at most {rate_gbps:,.1f} Gb/s: it "
            f"allows {self._packets:,} packets in flight, and a round trip of "
            f"{round_trip_ps / US:,.1f} µs needs {needed_packets:,}.{others}"
        ]

    def _on_connect(self, channel: Channel) -> None:
        counts = tuple(self._runtime.fabric.router.paths(*channel.pair).counts)
        if (cap := self._cap_of(self._runtime.survey(*channel.pair), counts)) is not None:
            self._caps[channel.pair] = cap

    def _find_cap(self, survey: Survey, counts: tuple[int, ...]) -> _Cap | None:
        # Far paths that the near ones make needless cost nothing, so the nearest decides.
        nearest_ps = min(cost.round_trip_ps for cost in survey.costs)
        timing = derive_timing(survey, counts, self._options)._replace(base_rtt_ps=nearest_ps)
        needed_packets = int(bdp_packets(timing, self._options))
        return _Cap(needed_packets, nearest_ps) if needed_packets > self._packets else None
