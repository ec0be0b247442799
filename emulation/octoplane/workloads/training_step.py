"""One training step as phases.

The pipeline runs as GPipe does, in lockstep: all microbatches forward, then all backward, then
the gradients' all-reduce. Communication does not overlap compute.
"""

from collections.abc import Iterator, Sequence
from itertools import product

from octoctl.model.training import Job
from octoplane.workloads.collectives import operation
from octoplane.workloads.exchange import Exchange
from octoplane.workloads.phases import Operation, Phase

# Compute, and then the operations of a domain, which may be none.
_Stretch = tuple[float, str, list[Operation]]


def scaled_bytes(size: int, scale: float) -> int:
    """In whole 4-byte elements, and at least one."""
    return 4 * max(1, round(size * scale / 4))


class StepBuilder:
    """`scale` shrinks bytes and compute alike."""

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

    def build(self) -> tuple[list[Phase], int]:
        """The phases, and the compute that follows the last of them."""
        phases, waiting_ps = [], 0.0
        for compute_ps, domain, operations in self._stretches():
            waiting_ps += compute_ps
            if operations:
                phases.append(Phase(operations, domain, round(waiting_ps)))
                waiting_ps = 0
        return phases, round(waiting_ps)

    def _stretches(self) -> Iterator[_Stretch]:
        job = self._job
        for backward, slot in product((False, True), range(job.slots)):
            order = range(job.pp)[::-1] if backward else range(job.pp)
            busy = order[max(0, slot - job.microbatches + 1) : slot + 1]
            yield from self._layer(busy, backward) * job.stage_layers
            yield 0, "pp", self._hand_over(busy, -1 if backward else 1)
        yield 0, "dp", self._dp

    def _layer(self, stages: range, backward: bool) -> list[_Stretch]:
        tp = [ring for stage in stages for ring in self._tp[stage]]
        ep = [exchange for stage in stages for exchange in self._ep[stage]]
        effort = 2 if backward else 1
        attention = [(effort * self._attention_ps, "tp", tp)]
        experts = [(0.0, "ep", ep), (effort * self._feed_forward_ps, "ep", ep), (0.0, "tp", tp)]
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
        return [Exchange(demand)] if demand else []

    def _groups(self, kind: str, size: int, groups: list[list[int]]) -> list[Operation]:
        return [
            operation(kind, [self._ranks[gpu] for gpu in group], scaled_bytes(size, self._scale))
            for group in groups
            if len(group) > 1
        ]
