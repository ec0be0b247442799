"""Whether a channel has a way through the faults that stand, whatever the transport."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence

from octoctl.control.channel import Channel, Pair
from octoplane.runtime.outcomes.record import FaultRecord


class Reachability(ABC):
    # Whether a sender looks for another path by itself, or waits for routing to give it one.
    sender_reroutes: bool

    @abstractmethod
    def is_cut(self, channel: Channel, dead: frozenset[int]) -> bool:
        """Whether these wires leave the channel's data, or its answers, without a way."""

    @abstractmethod
    def loses_port(self, channel: Channel, fault: FaultRecord) -> bool:
        """Whether the channel leaves a NIC port because the fault has darkened it."""

    @abstractmethod
    def is_steered_off(self, channel: Channel, fault: FaultRecord) -> bool:
        """Whether a controller keeps the channel off a path that crosses the fault."""

    @abstractmethod
    def forget(self, pairs: Collection[Pair] | None) -> None:
        """These pairs' denied EVs have changed or, with None, any pair's paths may have."""

    def culprits(self, channel: Channel, faults: Sequence[FaultRecord]) -> list[FaultRecord]:
        """Of faults that cut a channel off, those that do so alone or only together."""
        alone = [fault for fault in faults if self.is_cut(channel, fault.wires)]
        together = [fault for fault in faults if fault not in alone]
        if not together or not self.is_cut(channel, dead_wires(together)):
            return alone
        for fault in together[::-1]:
            others = [each for each in together if each is not fault]
            if self.is_cut(channel, dead_wires(others)):
                together = others
        return alone + together


def dead_wires(faults: Iterable[FaultRecord]) -> frozenset[int]:
    return frozenset().union(*(fault.wires for fault in faults))
