"""What is noted about one fault while traffic runs."""

from dataclasses import dataclass, field
from typing import NamedTuple

from octoctl.control.channel import Channel, Pair
from octoctl.model.fabric import Fabric
from octoctl.model.outage import Outage


@dataclass(eq=False)
class Wait:
    """A span in which a channel's writes had no way, or in which a job had no slice."""

    start_ps: int
    channel: Channel | None = None
    end_ps: int | None = None
    # When the channel next completed a write, which is the latest that it can have resumed.
    completed_ps: int | None = None
    faults: list["FaultRecord"] = field(default_factory=list)

    def length_ps(self, now_ps: int) -> int:
        return (now_ps if self.end_ps is None else self.end_ps) - self.start_ps


class Detour(NamedTuple):
    """A channel had reason to keep off a fault. With `by_carrier`, a port of its own went dark.

    `doubted_until_ps` is set for writes that were posted before the fault. If they end by then,
    their packets were already past it.
    """

    by_carrier: bool
    doubted_until_ps: int = 0


class FaultRecord:
    """One outage that has begun. `number` is the timeline's."""

    def __init__(self, fabric: Fabric, number: int, outage: Outage) -> None:
        self.number = number
        self.outage = outage
        self.ended_ps: int | None = None
        self.router = fabric.router
        # The wires that leave the NIC ports that lose their carrier, and so send nothing.
        self.dark_ports = frozenset(
            fabric.reverse(wire).index
            for wire in outage.wires
            if outage.dark and fabric.is_nic(wire.dst.node)
        )
        self.wires = self.dark_ports | {wire.index for wire in outage.wires}
        # The pairs that have learnt to avoid these wires in an earlier outage, as in a flap.
        self.known_to: set[Pair] = set()
        self.failed = False
        self.waits: dict[Channel | None, list[Wait]] = {}
        self.detours: dict[Channel, Detour] = {}

    @property
    def is_total(self) -> bool:
        """Whether it loses every frame."""
        return self.outage.loss >= 1

    def add_wait(self, wait: Wait) -> None:
        """Only a channel's longest wait and its latest are kept, since a lab may run for days."""
        if self not in wait.faults:
            wait.faults.append(self)
            earlier = self.waits.get(wait.channel, [])
            longest = sorted(earlier, key=lambda each: each.length_ps(wait.start_ps))[-1:]
            self.waits[wait.channel] = [*longest, wait]
