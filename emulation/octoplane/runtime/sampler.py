"""Samples the NICs' counters and the cables' losses into the event log."""

from octoctl.routing.usid import nic_address
from octoctl.units import NS
from octoplane.engine.core import Engine
from octoplane.nic.events import COUNTER_NAMES, NicCounters
from octoplane.runtime import nic_calls
from octoplane.runtime.runtime import Runtime

# The interval grows with the run, so that a long run has few more samples than a short one.
_SAMPLES_SO_FAR = 200
_FIRST_ADDRESS = nic_address(0) & 0xFFFF_FFFF


def nic_totals(runtime: Runtime) -> NicCounters:
    totals = NicCounters(plane_bytes=[0] * runtime.fabric.planes)
    each = [
        runtime.backend.call(nic, nic_calls.counters) for nic in range(len(runtime.fabric.nics))
    ]
    for name in COUNTER_NAMES:
        setattr(totals, name, sum(getattr(counters, name) for counters in each))
    for counters in each:
        for plane, placed in enumerate(counters.plane_bytes):
            totals.plane_bytes[plane] += placed
    return totals


class Sampler:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        frame_bytes = runtime.backend.blueprint.transport.frame_bytes
        half_round_trip_ps = runtime.fabric.longest_round_trip_ps(frame_bytes) // 2
        self._interval_ps = max(NS, int(float(f"{half_round_trip_ps:.0e}")))
        runtime.at(self._interval_ps, self._tick)

    def sample(self) -> None:
        runtime = self._runtime
        now_ps = runtime.now_ps
        totals = nic_totals(runtime)
        for loss in runtime.backend.cables(Engine.take_losses):
            runtime.log.add(
                loss.time_ps,
                "lost",
                link=runtime.fabric.wires[loss.wire].name,
                outage=loss.outage,
                src=f"nic{loss.src_address - _FIRST_ADDRESS}",
                dst=f"nic{loss.dst_address - _FIRST_ADDRESS}",
                dst_qp=loss.dst_qp,
                psn=loss.psn,
            )
        runtime.take_outputs()
        runtime.log.add(
            now_ps,
            "sample",
            plane_bytes=totals.plane_bytes,
            retransmits=totals.retransmits,
            trimmed=totals.trimmed,
            ecn_marked=totals.ecn_marked,
        )
        runtime.log.flush()

    def _tick(self) -> None:
        runtime = self._runtime
        now_ps = runtime.now_ps
        self.sample()
        runtime.backend.cables(Engine.flush_capture)
        interval_ps = self._interval_ps * max(1, now_ps // _SAMPLES_SO_FAR // self._interval_ps)
        runtime.at(now_ps - now_ps % self._interval_ps + interval_ps, self._tick)
