"""An entropy value (EV), which names one path, and the policy that chooses among EVs."""

from collections import defaultdict
from collections.abc import Sequence
from enum import Enum

from octoctl.routing.paths import ev_path, ev_plane
from octoctl.units import US

# About ten round trips of the default fabric.
_LATELY_PS = 100 * US


class EvState(str, Enum):
    GOOD = "GOOD"
    SKIP = "SKIP"
    ASSUMED_BAD = "ASSUMED_BAD"
    DENIED = "DENIED"


class Ev:
    """A policy may read `value`, `plane`, `path` and `is_skipped`. The rest is the QP's."""

    __slots__ = (
        "delivered_ps", "path", "plane", "probe_id", "probe_ps", "skip_until_ps", "standing",
        "successes", "value",
    )  # fmt: skip

    def __init__(self, value: int) -> None:
        self.value = value
        self.plane = ev_plane(value)
        self.path = ev_path(value)
        # Never SKIP, which lapses by itself and so is kept as a time.
        self.standing = EvState.GOOD
        self.skip_until_ps = 0
        # When the latest packet known to have arrived was sent.
        self.delivered_ps = -1
        self.probe_id: int | None = None
        self.probe_ps = 0
        self.successes = 0

    def is_skipped(self, now_ps: int) -> bool:
        """Whether a recent ECN mark or trim asks for this EV to be left alone."""
        return self.skip_until_ps > now_ps


class EvPolicy:
    """Chooses the EV of each data packet. This base class rotates, and passes over SKIP."""

    def __init__(self) -> None:
        self._turns: defaultdict[int, int] = defaultdict(int)

    def choose(self, evs: Sequence[Ev], now_ps: int) -> Ev | None:
        """A port is free, and `evs` (never empty) are its plane's active EVs, in an order
        drawn at random for this QP. None leaves the port idle for one packet time."""
        plane = evs[0].plane
        turn = self._turns[plane] = (self._turns[plane] + 1) % len(evs)
        if evs[turn].skip_until_ps <= now_ps:
            return evs[turn]
        # If most EVs have been skipped lately, the whole plane is overloaded. Passing the turn
        # on would herd every sender onto one uplink after another, so it goes idle.
        lately_ps = max(0, now_ps - _LATELY_PS)
        if 2 * sum(ev.skip_until_ps > lately_ps for ev in evs) > len(evs):
            return None
        for _ in evs:
            turn = (turn + 1) % len(evs)
            if evs[turn].skip_until_ps <= now_ps:
                self._turns[plane] = turn
                return evs[turn]
        return None
