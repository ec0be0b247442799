"""Probes the loops from a NIC back to itself, for Clustermapper."""

from collections import Counter, deque
from functools import partial

from octoctl.model.paths import ev_value
from octoplane.nic.nic import Nic
from octoplane.nic.queue_pair import Timer
from octoplane.transports.mrc.endpoint import Endpoint


class LoopProber(Timer):
    """Probes every loop once a period. A round is counted when all of it has had time to
    return, so that answers do not run ahead of losses."""

    def __init__(self, nic: Nic, period_ps: int, timeout_ps: int) -> None:
        self._nic = nic
        self._period_ps = period_ps
        self._timeout_ps = timeout_ps
        self._endpoint = Endpoint.of(nic)
        self._itself = self._endpoint.neighbour(nic.number).peer
        counts = self._itself.paths.counts
        self._evs = [ev_value(plane, n) for plane, count in enumerate(counts) for n in range(count)]
        self._open_rounds: deque[tuple[int, set[int]]] = deque()
        self.rounds = 0
        # The time that it is to leave out after its next round.
        self.pause_ps = 0
        self.lost: Counter[int] = Counter()

    def on_timer(self, now: int) -> None:
        while self._open_rounds and self._open_rounds[0][0] <= now:
            self.rounds += 1
            self.lost.update(self._open_rounds.popleft()[1])
        missing = set(self._evs)
        self._open_rounds.append((now + self._timeout_ps, missing))
        for ev in self._evs:
            self._endpoint.probe(self._itself, ev, self._timeout_ps, partial(_note, missing, ev))
        self._nic.arm(self, now + self._period_ps + self.pause_ps)
        self.pause_ps = 0


def _note(missing: set[int], ev: int, rtt_ps: int | None) -> None:
    if rtt_ps is not None:
        missing.discard(ev)
