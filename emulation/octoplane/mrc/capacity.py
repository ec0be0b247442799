"""The default choice among EVs whose paths differ in rate or delay."""

from typing import Final

from octoctl.units import SECOND
from octoplane.mrc.ev import Ev

# A path within this share of the shortest round trip is as near as the nearest.
_NEAR_ENOUGH: Final = 1.25


class CapacitySpray:
    """Sprays in proportion to each path's capacity, and never faster than its slowest link.

    A path with a long round trip is used only while the nearer ones have work for longer than
    that, since a write is not complete until its last packet has arrived.
    """

    def __init__(self, planes: int, rate_bps: int, wire_bytes: int) -> None:
        self._packet_bits = 8 * wire_bytes
        self._rate_bps = rate_bps
        # Stride scheduling: in each plane, the turn of the EV that was chosen last.
        self._turns = [0.0] * planes

    def rank(self, usable: list[Ev]) -> None:
        """Work out, for each EV, how many packets must be waiting for it to be worth using."""
        nearest_ps = min([ev.round_trip_ps for ev in usable], default=0)
        nearer_bps = reached_ps = 0
        bits = 0.0
        for ev in sorted(usable, key=lambda ev: ev.round_trip_ps):
            bits += min(nearer_bps, self._rate_bps) * (ev.round_trip_ps - reached_ps) / SECOND
            is_near = ev.round_trip_ps <= _NEAR_ENOUGH * nearest_ps
            ev.min_backlog = 0 if is_near else int(bits / self._packet_bits)
            nearer_bps += ev.rate_bps
            reached_ps = ev.round_trip_ps

    def choose(self, evs: list[Ev], now_ps: int, backlog: int, avoided: Ev | None) -> Ev | None:
        """`backlog` is the number of packets that wait to be sent. `avoided` lost this packet,
        and takes it again only if the other paths of the plane are too far."""
        worthwhile = [ev for ev in evs if ev.min_backlog <= backlog]
        chosen: Ev | None = None
        for ev in worthwhile:
            if (
                max(ev.free_ps, ev.skip_until_ps) <= now_ps
                and (ev is not avoided or len(worthwhile) == 1)
                and (chosen is None or ev.turn < chosen.turn)
            ):
                chosen = ev
        return chosen

    def on_sent(self, ev: Ev, now_ps: int, wire_bytes: int) -> None:
        busy_ps = 8 * wire_bytes * SECOND // ev.rate_bps
        # One packet's credit makes up for waiting until the port is free.
        ev.free_ps = max(ev.free_ps, now_ps - busy_ps) + busy_ps
        turn = self._turns[ev.plane] = max(self._turns[ev.plane], ev.turn)
        ev.turn = turn + wire_bytes / ev.trunk_bps
