"""Repeated training steps: how long they take, and what faults cost."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from octoctl.sizing.training import DOMAINS, Job
from octoctl.units import microseconds
from octoplane.workloads.phases import Phase, Phased, Span


class Training(Phased):
    """`step` is one step's phases, and `tail_ps` the compute after the last."""

    def __init__(
        self, model: str, job: Job, step: Sequence[Phase], tail_ps: int, steps: int, at_ps: int
    ) -> None:
        first = Phase(step[0].operations, step[0].domain, tail_ps + step[0].compute_ps)
        super().__init__([*step, *[first, *step[1:]] * (steps - 1)], at_ps)
        self._model = model
        self._job = job
        self._step = step
        self._tail_ps = tail_ps

    def report(self) -> dict[str, list[dict[str, Any]]]:
        job, each = self._job, len(self._step)
        ends_ps = [span.finish_ps + self._tail_ps for span in self.spans[each - 1 :: each]]
        steps = [Span(*bounds) for bounds in pairwise([self.at_ps, *ends_ps])]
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
            "step_us": [microseconds(time_ps) for time_ps in times_ps],
            **{
                name: microseconds(round(np.percentile(times_ps, rank))) if steps else None
                for name, rank in (("median_us", 50), ("p99_us", 99), ("worst_us", 100))
            },
            "compute_us": microseconds(self._tail_ps + sum(p.compute_ps for p in self._step)),
            "communication_us": {
                domain: microseconds(total_ps // len(steps)) if steps else None
                for domain, total_ps in spent_ps.items()
            },
            "gpu_time_lost_us": None if lost_ps is None else microseconds(lost_ps * job.gpus),
            "verified": self.verified,
        }
        return {"training": [row]}

    def _lost_ps(self, steps: list[Span]) -> int | None:
        """How much longer the steps that met a fault took than the median of the others.
        None if there is no such yardstick, or if the job never finished."""
        hit = [step.length_ps for step in steps if self._met_a_fault(step)]
        clean = [step.length_ps for step in steps if not self._met_a_fault(step)]
        if not clean or self.mesh.error is not None:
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
