"""Collectives, and the all-to-alls of a mixture of experts."""

from typing import Literal

from pydantic import Field

from octoctl.errors import InputError
from octoplane.scenario.fields import Number, Size, Time, Whole
from octoplane.scenario.limits import MOST_FLOWS, require_at_most
from octoplane.scenario.workloads import MOST_PHASES, MOST_PLANNED_WRITES, GroupSpec, Setting
from octoplane.workloads.base import Workload


class CollectiveSpec(GroupSpec):
    """`size` is the whole buffer of one rank. Rings follow the order of `ranks`."""

    kind: Literal["all_reduce", "all_gather", "reduce_scatter", "all_to_all"]
    size: Size
    iterations: Whole = Field(default=1, ge=1, le=MOST_PHASES)

    def build(self, setting: Setting) -> Workload:
        # Reductions need numpy, which a run of plain writes starts faster without.
        from octoplane.workloads.collectives import Collective

        ranks = self.members(setting.fabric)
        if self.kind == "all_to_all":
            require_at_most(len(ranks) * (len(ranks) - 1), MOST_FLOWS, "flows")
        else:
            setting.hold(len(ranks) * self.size)
        return Collective(self.kind, ranks, self.size, at_ps=self.at, iterations=self.iterations)


class MoeSpec(GroupSpec):
    """In each round every rank dispatches `size` among the experts, one on each rank, and gets
    as much back. `compute` passes between one all-to-all and the next."""

    kind: Literal["moe"]
    size: Size
    skew: Number = Field(default=0, ge=0, le=16)
    rounds: Whole = Field(default=1, ge=1, le=MOST_PHASES // 2)
    compute: Time = 0

    def build(self, setting: Setting) -> Workload:
        from octoplane.workloads.moe import Moe, expert_shares

        ranks = self.members(setting.fabric)
        pairs = len(ranks) * (len(ranks) - 1)
        require_at_most(pairs, MOST_FLOWS, "flows")
        require_at_most(2 * pairs * self.rounds, MOST_PLANNED_WRITES, "writes")
        if not self.size:
            raise InputError("size must be at least 1 byte")
        rounds = [
            expert_shares(self.size, len(ranks), self.skew, setting.rng) for _ in range(self.rounds)
        ]
        return Moe(ranks, rounds, self.compute, self.at)
