"""The result's `roce` key, and the warning about RoCE's long ACK timeout."""

from collections.abc import Sequence

from octoctl.control.convergence import Convergence
from octoctl.model.units import MS
from octoplane.backends.choice import can_pause
from octoplane.dataplane.engine.core import Engine
from octoplane.records.result import RoceResult, Sections
from octoplane.runtime.reporter import Reporter
from octoplane.runtime.runtime import Runtime
from octoplane.runtime.sampler import nic_totals
from octoplane.transports.roce.options import RoceOptions
from octoplane.workloads.base import Flow


class RoceCounters(Reporter):
    def __init__(self, runtime: Runtime, options: RoceOptions) -> None:
        self._runtime = runtime
        self._options = options

    def report(self, flows: Sequence[Flow]) -> Sections:
        runtime, backend = self._runtime, self._runtime.backend
        routing = (each for each in runtime.controllers if isinstance(each, Convergence))
        roce = RoceResult(
            pfc=runtime.transport.pause is not None and can_pause(backend.name),
            cnps=sum(nic.transport_counters()["cnps"] for nic in runtime.nics),
            pause_frames=backend.cables(Engine.pause_frames),
            reroutes=sum(each.reroutes for each in routing),
        )
        return Sections(roce=roce)

    def warnings(self, flows: Sequence[Flow]) -> list[str]:
        if not self._options.timeout_is_default or not nic_totals(self._runtime).timeouts:
            return []
        return [
            f"QPs waited out RoCE's ACK timeout of {self._options.timeout_ps / MS:,.0f} ms, "
            "which is as long as in real stacks and is part of these times. `timeout` sets it."
        ]
