"""The default choice among EVs whose paths differ in rate or delay."""

from typing import Final

from octoctl.model.units import SECOND
from octoplane.transports.mrc.ev import Ev

# A path whose round trip is within this factor of the shortest is as near as the nearest.
_NEAR_ENOUGH: Final = 1.05
# A farther path may have a queue too, so it must gain this many times what its distance costs.
_MARGIN: Final = 2


class CapacitySpray:
    """Sprays in proportion to each path's capacity, and never faster than its slowest link.

    A path with a long round trip is used only while the nearer ones have work for longer than
    that, since a write is not complete until its last packet has arrived.
    """

    def __init__(self, planes: int, rate_bps: int, wire_bytes: int) -> None:
        self._packet_bits = 8 * wire_bytes
        self._rate_bps = rate_bps
        # Fair queueing, in each plane: the turn that its widest paths have reached.
        self._turns = [0.0] * planes
        self._widest_bps = 0
        self.fastest_bps = 0

    def rank(self, usable: list[Ev]) -> None:
        """Work out, for each EV, how many packets must be waiting for it to be worth using."""
        nearest_ps = min([ev.round_trip_ps for ev in usable], default=0)
        self.fastest_bps = max([ev.rate_bps for ev in usable], default=0)
        nearer_bps = reached_ps = 0
        bits = 0.0
        for ev in sorted(usable, key=lambda ev: ev.round_trip_ps):
            bits += min(nearer_bps, self._rate_bps) * ((ev.round_trip_ps - reached_ps) / SECOND)
            is_near = ev.round_trip_ps <= _NEAR_ENOUGH * nearest_ps
            ev.min_backlog = 0 if is_near else int(_MARGIN * bits / self._packet_bits)
            nearer_bps += ev.rate_bps
            reached_ps = ev.round_trip_ps

    def choose(self, evs: list[Ev], now_ps: int, backlog: int, avoided: Ev | None) -> Ev | None:
        """`backlog` is the number of packets that wait to be sent. `avoided` lost this packet,
        and takes it again only if the plane has no other path as wide."""
        worthwhile = [ev for ev in evs if ev.min_backlog <= backlog]
        widest_bps = self._widest_bps = max([ev.trunk_bps for ev in worthwhile], default=0)
        if sum([ev.trunk_bps == widest_bps for ev in worthwhile]) == 1:
            avoided = avoided if avoided is not None and avoided.trunk_bps < widest_bps else None
        chosen: Ev | None = None
        for ev in worthwhile:
            if ev is avoided or max(ev.free_ps, ev.skip_until_ps) > now_ps:
                continue
            # What congestion keeps off the wide paths must not spill onto a narrow one.
            if ev.trunk_bps < widest_bps and ev.turn > self._turns[ev.plane]:
                continue
            if chosen is None or ev.turn < chosen.turn:
                chosen = ev
        return chosen

    def on_sent(self, ev: Ev, now_ps: int, wire_bytes: int, waited_ps: int) -> None:
        """`waited_ps` is how long a path may have had to wait for the port, and is made up."""
        busy_ps = 8 * wire_bytes * SECOND // ev.rate_bps
        ev.free_ps = max(ev.free_ps, now_ps - waited_ps) + busy_ps
        stride, turn = wire_bytes / ev.trunk_bps, self._turns[ev.plane]
        ev.turn = max(ev.turn, turn - stride) + stride
        if ev.trunk_bps == self._widest_bps:
            self._turns[ev.plane] = max(turn, ev.turn)
