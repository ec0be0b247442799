"""Birkhoff–von Neumann, Solstice and Eclipse: three ways to cut demand into matchings."""

from collections.abc import Callable

import numpy as np

from octoctl.fabrics.optical import matching
from octoctl.fabrics.optical.matching import Matching, Matrix
from octoctl.fabrics.optical.schedule import Schedule, Slot, Switching, stuff
from octoctl.model.errors import InputError

MAX_PORTS = 1024
# In all the slots of a schedule. A dense matrix can need a slot for nearly every entry.
MAX_CIRCUITS = 2_000_000


class _Builder:
    def __init__(self, demand: Matrix, switching: Switching) -> None:
        self._switching = switching
        self._slots: list[Slot] = []
        self._circuits = 0
        self.rows = np.arange(len(demand))
        self.left = demand.copy()
        self.elapsed = 0

    def hold(self, columns: Matching, duration: int) -> None:
        served = np.minimum(self.left[self.rows, columns], duration)
        self.left[self.rows, columns] -= served
        busy = served > 0
        circuits = tuple(zip(self.rows[busy].tolist(), columns[busy].tolist(), strict=True))
        self._slots.append(Slot(duration, circuits, tuple(served[busy].tolist())))
        self.elapsed += self._switching.dark + duration
        self._circuits += len(circuits)
        if self._circuits > MAX_CIRCUITS:
            raise InputError(
                f"the schedule passes the limit of {MAX_CIRCUITS:,} circuits; "
                "use solstice with a larger packet share, or fewer ports"
            )

    def peel(self, stuffed: Matrix, columns: Matching) -> int:
        """Hold a matching for its smallest entry, and take that off the stuffed matrix."""
        duration = int(stuffed[self.rows, columns].min())
        stuffed[self.rows, columns] -= duration
        self.hold(columns, duration)
        return duration

    @property
    def packets_can_finish(self) -> bool:
        needed = self._switching.packet_time(self.left)
        return needed is not None and needed <= self.elapsed

    def schedule(self) -> Schedule:
        return Schedule(self._switching, tuple(self._slots), self.left)


def bvn(demand: Matrix, switching: Switching) -> Schedule:
    """Serves everything on circuits, in slots whose durations total the largest line."""
    builder, stuffed = _Builder(demand, switching), stuff(demand)
    duration = int(stuffed.max())
    while stuffed.any():
        duration = builder.peel(stuffed, matching.bottleneck(stuffed, duration))
    return builder.schedule()


def solstice(demand: Matrix, switching: Switching) -> Schedule:
    """Takes long slots first, and stops when packets can carry the rest in the same time."""
    builder, stuffed = _Builder(demand, switching), stuff(demand)
    threshold = 1 << int(stuffed.max()).bit_length() >> 1
    while not builder.packets_can_finish:
        while (columns := matching.perfect(stuffed, threshold)) is None:
            threshold >>= 1
        builder.peel(stuffed, columns)
    return builder.schedule()


def eclipse(demand: Matrix, switching: Switching, window: int | None = None) -> Schedule:
    """Takes the slot that serves most for its time, until the window ends. With no window,
    it stops as Solstice does."""
    builder = _Builder(demand, switching)
    while builder.left.any() and (window is not None or not builder.packets_can_finish):
        duration = matching.most_efficient_cap(builder.left, switching.dark)
        if window is not None:
            duration = min(duration, window - builder.elapsed - switching.dark)
        if duration <= 0:
            break
        builder.hold(matching.heaviest(builder.left, duration)[0], duration)
    return builder.schedule()


Scheduler = Callable[[Matrix, Switching], Schedule]

SCHEDULERS: dict[str, Scheduler] = {"bvn": bvn, "solstice": solstice, "eclipse": eclipse}
