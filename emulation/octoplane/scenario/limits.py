"""How large a scenario may be. Each limit is checked before anything is allocated."""

from dataclasses import dataclass

from octoctl.model.errors import require_at_most

MAX_LINKS = 300_000
MAX_FLOWS = 300_000
MAX_PHASES = 1_000_000
# Writes whose sizes are worked out before the run.
MAX_PLANNED_WRITES = 5_000_000
MAX_OUTAGES = 100_000
# A link counts once for each fault that names it.
MAX_FAULTED_LINKS = 300_000
# Memory that NICs really hold: files, saved writes and the buffers of reductions.
MAX_HELD_BYTES = 16 << 30


@dataclass(frozen=True)
class Needs:
    """What workloads would take if they were built. Making one past a limit is an error."""

    flows: int = 0
    phases: int = 0
    planned_writes: int = 0
    held_bytes: int = 0

    def __post_init__(self) -> None:
        require_at_most(self.flows, MAX_FLOWS, "flows")
        require_at_most(self.phases, MAX_PHASES, "phases")
        require_at_most(self.planned_writes, MAX_PLANNED_WRITES, "writes planned ahead")
        require_at_most(self.held_bytes, MAX_HELD_BYTES, "bytes held in memory")

    def __add__(self, other: "Needs") -> "Needs":
        return Needs(
            self.flows + other.flows,
            self.phases + other.phases,
            self.planned_writes + other.planned_writes,
            self.held_bytes + other.held_bytes,
        )
