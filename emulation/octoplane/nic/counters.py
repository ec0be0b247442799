"""What a NIC counts."""

from dataclasses import dataclass, field, fields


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

    def numbers(self) -> list[int]:
        """The fields in order, flat, which is the quickest to send and to add up."""
        return [
            self.data_packets, self.retransmits, self.out_of_order, self.ecn_marked, self.trimmed,
            self.duplicates, self.timeouts, self.evs_retired, self.rejected, *self.plane_bytes,
        ]  # fmt: skip


COUNTER_NAMES = tuple(item.name for item in fields(NicCounters) if item.name != "plane_bytes")


def from_numbers(numbers: list[int]) -> NicCounters:
    counters = NicCounters(plane_bytes=numbers[len(COUNTER_NAMES) :])
    for name, number in zip(COUNTER_NAMES, numbers, strict=False):
        setattr(counters, name, number)
    return counters
