"""A circuit schedule and its lower bounds.

Demand is an integer matrix of the time that each pair needs on a circuit, a row to a sender.
A line is a row or a column. Any unit of time will do, as long as there is only one.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from octoctl.fabrics.optical.matching import Matrix

Circuit = tuple[int, int]


class Slot(NamedTuple):
    """A matching, held for `duration` after the dark time. `served` is the demand that each
    circuit carries. Circuits that would carry only padding are left out."""

    duration: int
    circuits: tuple[Circuit, ...]
    served: tuple[int, ...]


@dataclass(frozen=True)
class Switching:
    """The parameters of a circuit switch that a schedule depends on.

    Each slot begins with `dark` time. `packet_share` is the rate of a packet network beside the
    circuits, as a share of a circuit's.
    """

    dark: int
    packet_share: float = 0.0

    def packet_time(self, demand: Matrix) -> int | None:
        """How long the packet network alone would take. None if there is none to do it."""
        if not (busiest := largest_line(demand)):
            return 0
        return math.ceil(busiest / self._share) if self.packet_share else None

    def bound(self, demand: Matrix) -> int:
        """No single-hop schedule ends sooner."""
        if self.packet_share:
            return math.ceil(largest_line(demand) / (1 + self._share))
        return largest_line(demand + self.dark * (demand > 0))

    @property
    def _share(self) -> Fraction:
        return Fraction(str(self.packet_share))


@dataclass(frozen=True)
class Schedule:
    """The packet network carries `leftover` while the slots run."""

    switching: Switching
    slots: tuple[Slot, ...]
    leftover: Matrix

    @property
    def circuit_time(self) -> int:
        return sum(self.switching.dark + slot.duration for slot in self.slots)

    @property
    def served(self) -> int:
        return sum(sum(slot.served) for slot in self.slots)

    @property
    def finish(self) -> int | None:
        """None if demand is left and there is no packet network."""
        packets = self.switching.packet_time(self.leftover)
        return None if packets is None else max(packets, self.circuit_time)


def largest_line(matrix: Matrix) -> int:
    return int(max(matrix.sum(axis=0).max(), matrix.sum(axis=1).max()))


def stuff(demand: Matrix) -> Matrix:
    """Pad until every line has the largest line's sum, making as few new entries as may be."""
    stuffed, target = demand.copy(), largest_line(demand)
    row_room = (target - demand.sum(axis=1)).tolist()
    column_room = (target - demand.sum(axis=0)).tolist()
    for visited in (demand > 0, demand == 0):
        for row, column in np.argwhere(visited).tolist():
            if padding := min(row_room[row], column_room[column]):
                stuffed[row, column] += padding
                row_room[row] -= padding
                column_room[column] -= padding
    return stuffed
