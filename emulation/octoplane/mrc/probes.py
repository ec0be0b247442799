"""Reliability probes. They draw a SACK, which shows a retired EV to be working again or
tells an idle sender what became of its last packets."""

from octoctl.routing import dscp
from octoctl.units import NEVER
from octoplane.mrc.ev import Ev, EvState
from octoplane.mrc.ev_set import EvSet
from octoplane.mrc.options import MrcOptions
from octoplane.mrc.peer import Peer
from octoplane.mrc.round_trip import RoundTrips
from octoplane.nic.nic import Nic
from octoplane.nic.queue_pair import Connection, Timer
from octoplane.wire import formats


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
        self.stopped = False

    def probe_soon(self, ev: Ev, now: int) -> None:
        ev.probe_ps = now
        self._nic.arm(self, now)

    def solicit(self, now: int) -> None:
        """Ask for a SACK, on the next active EV."""
        open_mask = self._peer.open_mask
        planes = [evs for evs in self._evs.active if evs and open_mask >> evs[0].plane & 1]
        if planes:
            turn, plane = divmod(self._sent, len(planes))
            self._send(planes[plane][turn % len(planes[plane])], now)

    def on_reply(self, ev: Ev, probe_id: int, now: int) -> None:
        if ev.standing is not EvState.ASSUMED_BAD or probe_id != ev.probe_id:
            return
        ev.probe_id = None
        ev.successes += 1
        stranded = not self._evs.active_planes() & self._peer.open_mask
        if stranded or ev.successes >= self._options.probe_successes:
            self._evs.restore(ev, "probes answered")
        else:
            self.probe_soon(ev, now)

    def on_timer(self, now: int) -> None:
        if self.stopped:
            return
        round_trips = self._round_trips
        interval_ps = max(
            self._options.probe_interval_ps, 2 * (round_trips.base_ps + round_trips.delay_ps)
        )
        open_mask = self._peer.open_mask
        for ev in self._evs.bad:
            if ev.probe_ps <= now:
                if ev.probe_id is not None:
                    ev.successes = 0
                ev.probe_ps = now + interval_ps
                if open_mask >> ev.plane & 1:
                    ev.probe_id = self._send(ev, now)
        self._nic.arm(self, min((ev.probe_ps for ev in self._evs.bad), default=NEVER))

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
