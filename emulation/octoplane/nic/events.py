"""What a NIC tells its driver."""

from dataclasses import dataclass, field, fields
from typing import NamedTuple


class Completed(NamedTuple):
    """The end of a posted write, or (with `request` None) the arrival of an immediate."""

    time_ps: int
    nic: int
    qp: int
    request: int | None
    length: int
    immediate: int | None = None
    error: str | None = None


class Note(NamedTuple):
    """A line for the event log."""

    time_ps: int
    event: str
    details: dict[str, object]


@dataclass(slots=True)
class NicCounters:
    data_packets: int = 0
    retransmits: int = 0
    out_of_order: int = 0
    ecn_marked: int = 0
    trimmed: int = 0
    duplicates: int = 0
    timeouts: int = 0
    evs_retired: int = 0
    rejected: int = 0
    plane_bytes: list[int] = field(default_factory=list)


COUNTER_NAMES = tuple(item.name for item in fields(NicCounters) if item.name != "plane_bytes")
