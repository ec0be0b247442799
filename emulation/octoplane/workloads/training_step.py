"""This module builds the job graph of one training step.

The pipeline runs as GPipe does, in lockstep: all microbatches forward, then all backward, then
the gradients' all-reduce. Communication does not overlap compute.
"""

from collections.abc import Iterator, Sequence
from itertools import product

from octoctl.model.training import Job
from octoplane.workloads.collectives import collective
from octoplane.workloads.graph import Communication, Compute, JobGraph
from octoplane.workloads.operation import Operation
from octoplane.workloads.sends import Sends

# Compute time, and the communication that follows it, which may have no operations.
_Segment = tuple[float, Communication]


def scaled_bytes(size: int, scale: float) -> int:
    """Scale a size to whole 4-byte elements, and at least one."""
    return 4 * max(1, round(size * scale / 4))


class StepBuilder:
    """It lays out a step of `job` on `ranks`. `scale` shrinks bytes and compute alike."""

    def __init__(self, job: Job, ranks: Sequence[int], tflops: float, scale: float) -> None:
        self._job = job
        self._ranks = ranks
        self._scale = scale
        # A TFLOP a second is a FLOP a picosecond.
        self._attention_ps = job.attention_flops * scale / tflops
        self._feed_forward_ps = job.feed_forward_flops * scale / tflops
        stages, replicas, shards = range(job.pp), range(job.dp), range(job.tp)
        self._tp = [
            self._groups(
                "all_reduce",
                job.activation_bytes,
                [[job.gpu(stage, replica, shard) for shard in shards] for replica in replicas],
            )
            for stage in stages
        ]
        self._ep = [
            self._groups(
                "all_to_all",
                job.dispatch_bytes,
                [
                    [job.gpu(stage, replica, shard) for replica in replicas[first : first + job.ep]]
                    for first, shard in product(replicas[:: job.ep], shards)
                ],
            )
            for stage in stages
        ]
        self._dp = self._groups(
            "all_reduce",
            job.gradient_bytes,
            [
                [job.gpu(stage, replica, shard) for replica in replicas]
                for stage, shard in product(stages, shards)
            ],
        )

    def build(self) -> JobGraph:
        graph, waiting_ps = JobGraph(), 0.0
        for compute_ps, communication in self._segments():
            waiting_ps += compute_ps
            if communication.operations:
                if waiting_ps:
                    graph.then(Compute(round(waiting_ps)))
                graph.then(communication)
                waiting_ps = 0
        graph.then(Compute(round(waiting_ps)))
        return graph

    def _segments(self) -> Iterator[_Segment]:
        job = self._job
        for backward, slot in product((False, True), range(job.slots)):
            order = range(job.pp)[::-1] if backward else range(job.pp)
            busy = order[max(0, slot - job.microbatches + 1) : slot + 1]
            yield from self._layer(busy, backward) * job.stage_layers
            yield 0, Communication(self._hand_over(busy, -1 if backward else 1), "pp")
        yield 0, Communication(self._dp, "dp")

    def _layer(self, stages: range, backward: bool) -> list[_Segment]:
        tp = Communication([ring for stage in stages for ring in self._tp[stage]], "tp")
        ep = Communication([sends for stage in stages for sends in self._ep[stage]], "ep")
        effort = 2 if backward else 1
        attention = [(effort * self._attention_ps, tp)]
        experts = [(0.0, ep), (effort * self._feed_forward_ps, ep), (0.0, tp)]
        return experts + attention if backward else attention + experts

    def _hand_over(self, stages: range, direction: int) -> list[Operation]:
        job, ranks = self._job, self._ranks
        size = scaled_bytes(job.shard_bytes, self._scale)
        demand = {
            (ranks[job.gpu(stage, *place)], ranks[job.gpu(stage + direction, *place)]): size
            for stage in stages
            if 0 <= stage + direction < job.pp
            for place in product(range(job.dp), range(job.tp))
        }
        return [Sends(demand)] if demand else []

    def _groups(self, kind: str, size: int, groups: list[list[int]]) -> list[Operation]:
        return [
            collective(kind, [self._ranks[gpu] for gpu in group], scaled_bytes(size, self._scale))
            for group in groups
            if len(group) > 1
        ]
