"""What a NIC counts."""

from dataclasses import dataclass, field, fields

from mypy_extensions import mypyc_attr


@mypyc_attr(serializable=True)
@dataclass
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
