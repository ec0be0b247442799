"""A job on a slice: steps of compute and all-to-all, resumed from a checkpoint if evicted."""

from dataclasses import dataclass
from itertools import permutations

from octoctl.fabrics.torus.geometry import Torus
from octoctl.model.units import microseconds
from octoplane.pod.manager import PodManager
from octoplane.pod.tenancy import Tenancy
from octoplane.records.result import SliceJobResult
from octoplane.workloads.base import Flow, Report, Workload
from octoplane.workloads.transfers import Transfers


@dataclass(frozen=True)
class Steps:
    count: int
    compute_ps: int
    bytes_per_pair: int
    checkpoint_every: int


class SliceJob(Workload):
    """Its NICs are not known beforehand, so `flows` grows by each step that ends."""

    _transfers: Transfers
    _manager: PodManager
    _number: int

    def __init__(self, torus: Torus, steps: Steps, at_ps: int) -> None:
        self.torus = torus
        self.flows: list[Flow] = []
        self._steps = steps
        self._at_ps = at_ps
        self._next_step = self._steps_run = self._starts = 0
        self._finish_ps: int | None = None
        self._error: str | None = None

    def prepare(self, transfers: Transfers) -> None:
        self._transfers = transfers
        self._manager = transfers.controller(PodManager)
        self._number = self._manager.submit(self, self._at_ps)

    @property
    def done(self) -> bool:
        return self._finish_ps is not None or self._error is not None

    def verify(self) -> None:
        """Each step was verified as it ended."""

    def report(self) -> Report:
        row = SliceJobResult(
            job=self._number,
            slice=str(self.torus),
            steps=self._next_step,
            steps_repeated=self._steps_run - self._next_step,
            restarts=max(0, self._starts - 1),
            finish_us=None if self._finish_ps is None else microseconds(self._finish_ps),
            error=self._error,
        )
        return {"slice_jobs": [row]}

    def resume(self, tenancy: Tenancy) -> None:
        self._starts += 1
        self._next_step -= self._next_step % self._steps.checkpoint_every
        self._step(tenancy)

    def fail(self, cause: str) -> None:
        self._error = cause
        # A run fails by its flows, and this one stands for those that never started.
        error = f"job {self._number}: {cause}"
        self.flows.append(Flow(0, 1, self._steps.bytes_per_pair, self._at_ps, error=error))

    def _step(self, tenancy: Tenancy) -> None:
        def communicate() -> None:
            pairs = permutations(range(self.torus.chips), 2)
            tenancy.exchange(pairs, self._steps.bytes_per_pair, on_end)

        def on_end(flows: list[Flow]) -> None:
            self.flows += flows
            self._error = next((flow.error for flow in flows if not flow.verified), None)
            if self._error is not None:
                self._manager.finish(self, "failed")
                return
            self._steps_run += 1
            self._next_step += 1
            self._step(tenancy)

        def finish() -> None:
            self._finish_ps = max(flow.finish_ps or 0 for flow in self.flows)
            self._manager.finish(self, "finished")

        if self._next_step < self._steps.count:
            tenancy.at(self._transfers.now_ps + self._steps.compute_ps, communicate)
        else:
            tenancy.when_quiet(finish)
