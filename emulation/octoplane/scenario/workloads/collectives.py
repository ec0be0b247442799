"""Collectives, and the all-to-alls of a mixture of experts."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from octoctl.model.errors import InputError
from octoplane.scenario.fields import Number, Size, Time, Whole
from octoplane.scenario.limits import MAX_PHASES, Needs
from octoplane.scenario.workloads import GroupSpec, Setting
from octoplane.workloads.base import Workload
from octoplane.workloads.collectives import Collective
from octoplane.workloads.moe import Moe, expert_shares


class CollectiveSpec(GroupSpec):
    """`size` is the whole buffer of one rank. Rings follow the order of `ranks`."""

    kind: Literal["all_reduce", "all_gather", "reduce_scatter", "all_to_all"]
    size: Size
    iterations: Whole = Field(default=1, ge=1, le=MAX_PHASES)

    def needs(self, nics: int, directory: Path) -> Needs:
        ranks = self.size_of_group(nics)
        if self.kind == "all_to_all":
            return Needs(flows=ranks * (ranks - 1), phases=self.iterations)
        return Needs(flows=ranks, phases=self.iterations, held_bytes=ranks * self.size)

    def build(self, setting: Setting) -> Workload:
        ranks = self.members(setting.fabric)
        # `perf` builds collectives that are in no scenario, so nothing has checked them.
        self.needs(len(ranks), setting.directory)
        return Collective(self.kind, ranks, self.size, at_ps=self.at, iterations=self.iterations)


class MoeSpec(GroupSpec):
    """In each round every rank dispatches `size` among the experts, one on each rank, and gets
    as much back. `compute` passes between one all-to-all and the next."""

    kind: Literal["moe"]
    size: Size
    skew: Number = Field(default=0, ge=0, le=16)
    rounds: Whole = Field(default=1, ge=1, le=MAX_PHASES // 2)
    compute: Time = 0

    def needs(self, nics: int, directory: Path) -> Needs:
        ranks, phases = self.size_of_group(nics), 2 * self.rounds
        pairs = ranks * (ranks - 1)
        return Needs(flows=pairs, phases=phases, planned_writes=pairs * phases)

    def build(self, setting: Setting) -> Workload:
        ranks = self.members(setting.fabric)
        if not self.size:
            raise InputError("size must be at least 1 byte")
        rounds = [
            expert_shares(self.size, len(ranks), self.skew, setting.rng) for _ in range(self.rounds)
        ]
        return Moe(ranks, rounds, self.compute, self.at)
