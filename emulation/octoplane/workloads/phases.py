"""A workload as a list of phases: compute, then operations side by side, then a barrier."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from octoctl.control.plane import Round
from octoplane.runtime.runtime import Runtime
from octoplane.workloads.base import Workload
from octoplane.workloads.mesh import Demand, Mesh, OnTime, Pair


class Operation(ABC):
    """Traffic among some NICs. It may run many times: `arm`, `start`, `check`, and again."""

    demand: Demand

    def prepare(self, mesh: Mesh) -> None:  # noqa: B027
        """Do before time zero what would stall a NIC later."""

    def latency_ps(self, runtime: Runtime) -> int:
        """How long it would take with next to no data, from its start to its last ACK."""
        return max((runtime.round_trip_ps(*pair) for pair in self.demand), default=0)

    @abstractmethod
    def arm(self, mesh: Mesh) -> None:
        """Make fresh data, so that what an earlier run left behind cannot pass the check."""

    @abstractmethod
    def start(self, mesh: Mesh, on_done: OnTime) -> None: ...

    @abstractmethod
    def check(self, mesh: Mesh) -> None:
        """Reject each flow whose data is not known to be right."""


class Countdown:
    """Calls back with the latest of the times that it is given, once it has `count` of them."""

    def __init__(self, count: int, on_done: OnTime) -> None:
        self.left = count
        self._latest_ps = 0
        self._on_done = on_done

    def __call__(self, time_ps: int) -> None:
        self.left -= 1
        self._latest_ps = max(self._latest_ps, time_ps)
        if not self.left:
            self._on_done(self._latest_ps)


@dataclass(frozen=True, eq=False)
class Phase:
    """It has at least one operation."""

    operations: Sequence[Operation]
    domain: str | None = None
    compute_ps: int = 0

    @cached_property
    def demand(self) -> Demand:
        total: Counter[Pair] = Counter()
        for operation in self.operations:
            total.update(operation.demand)
        return dict(total)


class Span(NamedTuple):
    """From when a phase's data was ready to its last ACK. A wait for circuits is part of it."""

    start_ps: int
    finish_ps: int

    @property
    def length_ps(self) -> int:
        return self.finish_ps - self.start_ps


class Phased(Workload):
    """`spans` has one entry for each phase that has finished."""

    def __init__(self, phases: Sequence[Phase], at_ps: int) -> None:
        totals: Counter[Pair] = Counter()
        for phase, times in Counter(phases).items():
            totals.update({pair: times * size for pair, size in phase.demand.items()})
        self.phases = phases
        self.at_ps = at_ps
        self.spans: list[Span] = []
        self.mesh = Mesh(totals, at_ps)
        self.flows = list(self.mesh.flows.values())
        self._armed: Sequence[Operation] = ()

    def prepare(self, runtime: Runtime) -> None:
        runtime.forecast += [Round(p.demand, p.domain, p.compute_ps) for p in self.phases]
        self.mesh.connect(runtime)
        phases = dict.fromkeys(self.phases)
        for operation in dict.fromkeys(each for phase in phases for each in phase.operations):
            operation.prepare(self.mesh)
        self._arm(self.phases[0].operations)
        runtime.at(self.at_ps, lambda: self._announce(self.at_ps))

    @property
    def done(self) -> bool:
        return len(self.spans) == len(self.phases) or self.mesh.error is not None

    @property
    def verified(self) -> bool:
        return all(flow.verified for flow in self.flows)

    def verify(self, runtime: Runtime, directory: Path | None) -> None:
        self._arm(())
        self.mesh.conclude()

    def _arm(self, operations: Sequence[Operation]) -> None:
        for operation in self._armed:
            operation.check(self.mesh)
        self._armed = operations
        for operation in operations:
            operation.arm(self.mesh)

    def _announce(self, time_ps: int) -> None:
        phase = self.phases[len(self.spans)]
        ready_ps = time_ps + phase.compute_ps

        def start() -> None:
            countdown = Countdown(len(phase.operations), finish)
            for operation in phase.operations:
                operation.start(self.mesh, countdown)

        def finish(finish_ps: int) -> None:
            self.spans.append(Span(ready_ps, finish_ps))
            if not self.done:
                self._arm(self.phases[len(self.spans)].operations)
                self._announce(finish_ps)

        self.mesh.runtime.plan_round(Round(phase.demand, phase.domain, ready_ps), start)
