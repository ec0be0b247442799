"""The entries of `workload:`."""

import random
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from octoctl.errors import InputError
from octoctl.topology.fabric import Fabric
from octoplane.runtime.folder import OWN_FILES
from octoplane.scenario.fields import NicName, Spec, Time
from octoplane.scenario.limits import MOST_HELD_BYTES, require_at_most
from octoplane.workloads.base import Workload

MOST_PHASES = 1_000_000
# Writes whose sizes are worked out before the run.
MOST_PLANNED_WRITES = 5_000_000


@dataclass
class Setting:
    """What the entries of one scenario are built in, and the claims they have made on it."""

    fabric: Fabric
    directory: Path
    rng: random.Random
    held_bytes: int = 0
    saved: frozenset[Path] = frozenset()

    def hold(self, size: int) -> None:
        self.held_bytes += size
        require_at_most(self.held_bytes, MOST_HELD_BYTES, "bytes held in memory")

    def claim_save(self, name: str) -> Path:
        path = PurePosixPath(name.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
            raise InputError(f"save: {name} must be a file name inside the output folder")
        if path.parts[0] in OWN_FILES or Path(path) in self.saved:
            raise InputError(f"save: {name} would overwrite another output of this run")
        self.saved |= {Path(path)}
        return Path(path)


class WorkloadSpec(Spec):
    at: Time = 0

    @abstractmethod
    def build(self, setting: Setting) -> Workload: ...


class GroupSpec(WorkloadSpec):
    """A workload over all NICs, or over those in `ranks`."""

    ranks: list[NicName] | None = None

    def members(self, fabric: Fabric, least: int = 2) -> list[int]:
        names = fabric.nics if self.ranks is None else self.ranks
        ranks = [fabric.nic_number(name) for name in names]
        if len(set(ranks)) != len(ranks):
            raise InputError("ranks names a NIC twice")
        if len(ranks) < least:
            raise InputError(f"this workload needs at least {least} NICs, and has {len(ranks)}")
        return ranks
