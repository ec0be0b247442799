"""What the P4 program counts in one switch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

# The indices of the `drops` counter, from 1, as in headers.p4.
DROP_REASONS = ("malformed", "not_ipv6", "unknown_sid", "no_route", "hop_limit", "queue_full")

# Gives the packet counts of the first cells of a named counter.
CounterReader = Callable[[str, int], Sequence[int]]


@dataclass(frozen=True)
class SwitchCounters:
    """Packets, by port number or by drop reason."""

    rx: Sequence[int]
    tx: Sequence[int]
    enqueued: Sequence[int]
    marked: Sequence[int]
    trimmed: Sequence[int]
    drops: dict[str, int]

    @classmethod
    def read(cls, reader: CounterReader, ports: int) -> "SwitchCounters":
        # Downstream first, so that a busy switch never shows more sent than enqueued.
        tx = reader("port_tx", ports)
        return cls(
            tx=tx,
            enqueued=reader("port_enqueued", ports),
            marked=reader("port_marked", ports),
            trimmed=reader("port_trimmed", ports),
            drops=dict(zip(DROP_REASONS, reader("drops", len(DROP_REASONS) + 1)[1:], strict=True)),
            rx=reader("port_rx", ports),
        )

    @property
    def queued(self) -> list[int]:
        """Packets waiting at each port."""
        return [entered - left for entered, left in zip(self.enqueued, self.tx, strict=True)]
