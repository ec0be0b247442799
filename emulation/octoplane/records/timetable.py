"""A circuit schedule, as `octoplane schedule --json` gives it. docs/optical.md has the keys."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Slot:
    """One set of circuits, each a sender and a receiver, with how long each is busy."""

    start_us: float
    duration_us: float
    circuits: Sequence[tuple[int, int]]
    busy_us: Sequence[float]


@dataclass(frozen=True, kw_only=True)
class Timetable:
    """A schedule and its totals. `finish_us` is None if demand is left when the window ends."""

    version: int = 1
    algorithm: str
    ports: Sequence[str]
    rate_gbps: float
    reconfig_us: float
    packet_share: float
    finish_us: float | None
    bound_us: float
    packets_only_us: float | None
    circuit_bytes: int
    leftover_bytes: int
    diagonal_bytes: int
    slots: Sequence[Slot]
