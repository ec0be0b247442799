"""Reliability probes. They draw a SACK, which shows a retired EV to be working again or
tells an idle sender what became of its last packets."""

from typing import Final

from octoctl.model.units import NEVER
from octoctl.routing import dscp
from octoplane.nic.nic import Nic
from octoplane.nic.queue_pair import Connection, Timer
from octoplane.transports.mrc.ev import Ev, EvState
from octoplane.transports.mrc.ev_set import EvSet
from octoplane.transports.mrc.options import MrcOptions
from octoplane.transports.mrc.peer import Peer
from octoplane.transports.mrc.round_trip import RoundTrips
from octoplane.wire import formats

# An EV's hold-down doubles with each relapse, up to this many times.
_MAX_DOUBLINGS: Final = 6
# An idle QP's probes are this share of its idle time apart.
_IDLE_BACK_OFF: Final = 8


class Prober(Timer):
    def __init__(
        self,
        nic: Nic,
        connection: Connection,
        peer: Peer,
        evs: EvSet,
        round_trips: RoundTrips,
        options: MrcOptions,
    ) -> None:
        self._nic = nic
        self._connection = connection
        self._peer = peer
        self._evs = evs
        self._round_trips = round_trips
        self._options = options
        self._sent = 0
        self._idle_since_ps = NEVER
        self.stopped = False

    def on_retired(self, ev: Ev, now: int) -> None:
        if ev.relapses:
            ev.held_until_ps = now + (self._interval_ps() << min(ev.relapses + 1, _MAX_DOUBLINGS))
        self._probe_by(ev, now)

    def on_idle(self, now: int) -> None:
        self._idle_since_ps = min(self._idle_since_ps, now)

    def on_busy(self, now: int) -> None:
        self._idle_since_ps = NEVER
        for ev in self._evs.bad:
            if ev.probe_ps > now + self._interval_ps():
                self._probe_by(ev, now)

    def solicit(self, now: int) -> None:
        """Ask for a SACK, on the next active EV. NICs begin with different planes."""
        open_mask = self._peer.open_mask
        planes = [evs for evs in self._evs.active if evs and open_mask >> evs[0].plane & 1]
        if planes:
            turn, plane = divmod(self._nic.number + self._sent, len(planes))
            self._send(planes[plane][turn % len(planes[plane])], now)

    def on_reply(self, ev: Ev, probe_id: int, now: int) -> None:
        if ev.standing is not EvState.ASSUMED_BAD or probe_id != ev.probe_id:
            return
        ev.probe_id = None
        ev.successes += 1
        stranded = not self._evs.active_planes() & self._peer.open_mask
        proven = ev.successes >= self._options.probe_successes and now >= ev.held_until_ps
        if stranded or proven:
            self._evs.restore(ev, "probes answered")
        else:
            # An EV that is held down must keep answering over time.
            self._probe_by(ev, now + self._interval_ps() if now < ev.held_until_ps else now)

    def on_timer(self, now: int) -> None:
        if self.stopped:
            return
        interval_ps = max(self._interval_ps(), (now - self._idle_since_ps) // _IDLE_BACK_OFF)
        open_mask = self._peer.open_mask
        for ev in self._evs.bad:
            if ev.probe_ps <= now:
                if ev.probe_id is not None:
                    ev.successes = 0
                ev.probe_ps = now + interval_ps
                if open_mask >> ev.plane & 1:
                    ev.probe_id = self._send(ev, now)
        self._nic.arm(self, min((ev.probe_ps for ev in self._evs.bad), default=NEVER))

    def _interval_ps(self) -> int:
        round_trips = self._round_trips
        answer_ps = round_trips.base_ps + round_trips.delay_ps
        return max(self._options.probe_interval_ps, 2 * answer_ps)

    def _probe_by(self, ev: Ev, due_ps: int) -> None:
        ev.probe_ps = min(ev.probe_ps, due_ps)
        self._nic.arm(self, due_ps)

    def _send(self, ev: Ev, now: int) -> int:
        self._sent += 1
        probe_id = self._sent & 0x7FFF
        connection, round_trips = self._connection, self._round_trips
        probe = formats.probe(
            connection.peer_qp,
            connection.qp,
            probe_id,
            round_trips.timestamp(now),
            round_trips.timestamp_format,
        )
        # In the data class, so that it meets the queues that data meets.
        self._peer.send(ev.value, probe, dscp.TRIMMABLE)
        return probe_id
