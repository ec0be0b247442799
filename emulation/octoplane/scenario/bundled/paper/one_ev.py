"""The EV policy of `ecn-move.yaml`, in which a flow keeps to one EV instead of spraying."""

from collections.abc import Sequence

from octoplane import Ev, EvPolicy


class OneEv(EvPolicy):
    """Every flow begins on path 0. One that began at time zero leaves an EV when asked to skip
    it. One that began later is the intruder, and never moves."""

    def __init__(self) -> None:
        super().__init__()
        self._current: Ev | None = None
        self._pinned = False

    def choose(self, evs: Sequence[Ev], now_ps: int) -> Ev | None:
        if self._current is None:
            self._current, self._pinned = min(evs, key=lambda ev: ev.path), now_ps > 0
        if not self._pinned and self._current.is_skipped(now_ps):
            self._current = super().choose(evs, now_ps) or self._current
        return self._current if self._current in evs else evs[0]
