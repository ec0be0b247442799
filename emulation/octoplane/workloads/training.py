"""Repeated training steps: how long they take, and what faults cost."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from octoctl.model.training import DOMAINS, Job
from octoctl.model.units import microseconds
from octoplane.runtime.runtime import Runtime
from octoplane.workloads.phases import Phase, Phased, Span

# The share of a step past which latency, which scaling leaves as it is, decides the result.
_DOMINANT_SHARE = 0.5


class Training(Phased):
    """`step` is one step's phases, and `tail_ps` the compute after the last. They were
    made at `scale` times the job's true size."""

    def __init__(
        self, model: str, job: Job, step: Sequence[Phase], tail_ps: int, steps: int, at_ps: int,
        scale: float,
    ) -> None:  # fmt: skip
        first = Phase(step[0].operations, step[0].domain, tail_ps + step[0].compute_ps)
        super().__init__([*step, *[first, *step[1:]] * (steps - 1)], at_ps)
        self._model = model
        self._job = job
        self._step = step
        self._tail_ps = tail_ps
        self._scale = scale

    def warnings(self) -> list[str]:
        steps = self._finished_steps()
        if self._scale == 1 or not steps or not self.verified:
            return []
        # The quickest step is the least marked by faults.
        step_ps = min(step.length_ps for step in steps)
        share = min(1, self._latency_ps(self.mesh.runtime) / step_ps)
        # At full size, the same latency would weigh `scale` times as much.
        if share * (1 - self._scale) <= _DOMINANT_SHARE:
            return []
        return [
            f"Latency dominates the training job ({self._model}) at scale {self._scale * 100:g}%: "
            f"round trips take about {share:.0%} of a step, because scale shrinks bytes and "
            "compute but not delays. Raise scale before you compare fabrics by these step times."
        ]

    def report(self) -> dict[str, list[dict[str, Any]]]:
        job, each = self._job, len(self._step)
        steps = self._finished_steps()
        # The steps before a failure say nothing of the job, so they are listed and not summed up.
        finished = self.verified
        times_ps = [step.length_ps for step in steps]
        spent_ps = dict.fromkeys(DOMAINS, 0)
        for phase, span in zip(self.phases[: each * len(steps)], self.spans, strict=False):
            spent_ps[str(phase.domain)] += span.length_ps
        lost_ps = self._lost_ps(steps)
        row = {
            "model": self._model,
            "gpus": job.gpus,
            **{domain: getattr(job, domain) for domain in DOMAINS},
            "steps": len(steps),
            "planned_steps": len(self.phases) // each,
            "step_us": [microseconds(time_ps) for time_ps in times_ps],
            **{
                name: microseconds(round(np.percentile(times_ps, rank))) if finished else None
                for name, rank in (("median_us", 50), ("p99_us", 99), ("worst_us", 100))
            },
            "compute_us": microseconds(self._tail_ps + sum(p.compute_ps for p in self._step)),
            "communication_us": {
                domain: microseconds(total_ps // len(steps)) if finished else None
                for domain, total_ps in spent_ps.items()
            },
            "gpu_time_lost_us": None if lost_ps is None else microseconds(lost_ps * job.gpus),
            "verified": finished,
            "error": self.mesh.cause_of_failure(),
        }
        return {"training": [row]}

    def _finished_steps(self) -> list[Span]:
        each = len(self._step)
        ends_ps = [span.finish_ps + self._tail_ps for span in self.spans[each - 1 :: each]]
        return [Span(*bounds) for bounds in pairwise([self.at_ps, *ends_ps])]

    def _latency_ps(self, runtime: Runtime) -> int:
        """What one step would take with next to no data and no compute."""
        operations = {each for phase in self._step for each in phase.operations}
        alone_ps = {each: each.latency_ps(runtime) for each in operations}
        return sum(max(alone_ps[each] for each in phase.operations) for phase in self._step)

    def _lost_ps(self, steps: list[Span]) -> int | None:
        """How much longer the steps that met a fault took than the median of the others.
        None if there is no such yardstick, or if the job never finished."""
        hit = [step.length_ps for step in steps if self._met_a_fault(step)]
        clean = [step.length_ps for step in steps if not self._met_a_fault(step)]
        if not clean or not self.verified:
            return None
        usual_ps = round(np.median(clean))
        return sum(max(0, time_ps - usual_ps) for time_ps in hit)

    def _met_a_fault(self, step: Span) -> bool:
        return any(
            not scheduled.outage.planned
            and scheduled.number is not None
            and scheduled.outage.at_ps < step.finish_ps
            and (scheduled.ended_ps is None or scheduled.ended_ps > step.start_ps)
            for scheduled in self.mesh.runtime.outages
        )
