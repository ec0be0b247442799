"""The interface of an EV policy."""

from collections.abc import Sequence

from octoplane.mrc.ev import Ev
from octoplane.mrc.rotation import Rotation


class EvPolicy:
    """Chooses the EV of each data packet. This base class rotates, and passes over SKIP."""

    def __init__(self) -> None:
        self.__rotation = Rotation()

    def choose(self, evs: Sequence[Ev], now_ps: int) -> Ev | None:
        """A port is free, and `evs` (never empty) are its plane's active EVs, in an order
        drawn at random for this QP. None leaves the port idle for one packet time."""
        return self.__rotation.choose(list(evs), now_ps)
