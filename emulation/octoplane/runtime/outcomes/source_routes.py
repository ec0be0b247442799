"""Reachability under MRC, where a sender may take any listed path that is not denied."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from octoctl.control.channel import Channel, Pair
from octoctl.control.denylist import Denylist
from octoctl.model.errors import InputError
from octoctl.model.fabric import Fabric
from octoctl.model.paths import Paths, ev_path, ev_plane, ev_value
from octoplane.runtime.outcomes.reachability import Reachability
from octoplane.runtime.outcomes.record import FaultRecord


class _Path(NamedTuple):
    """The path that one EV names.

    `arrives` is false for a path over circuits that lead to another NIC just now.
    """

    wires: tuple[int, ...]
    arrives: bool


class SourceRoutes(Reachability):
    sender_reroutes = True

    def __init__(self, fabric: Fabric, denylist: Denylist) -> None:
        self._fabric = fabric
        self._denylist = denylist
        # An open path of each pair that was last found alive. Most faults spare it.
        self._witnesses: dict[Pair, tuple[int, ...]] = {}
        self._traced: defaultdict[Pair, dict[int, _Path]] = defaultdict(dict)

    def is_cut(self, channel: Channel, dead: frozenset[int]) -> bool:
        return self._is_cut(channel.pair, dead) or self._is_cut(channel.reversed.pair, dead)

    def loses_port(self, channel: Channel, fault: FaultRecord) -> bool:
        if not fault.dark_ports:
            return False
        fabric = self._fabric
        counts = fabric.router.paths(*channel.pair).counts
        return any(
            count and port.index in fault.dark_ports
            for nic in channel.pair
            for count, port in zip(counts, fabric.ports(fabric.nics[nic]), strict=False)
        )

    def is_steered_off(self, channel: Channel, fault: FaultRecord) -> bool:
        pair, router = channel.pair, self._fabric.router
        for ev in self._denylist.evs(pair):
            wires, arrives = self._path(pair, ev)
            # A NIC's own circuit would be aimed at its peer, were it not dead.
            if not fault.wires.isdisjoint(wires if arrives else wires[:1]):
                return True
        if fault.router is not router:
            with suppress(InputError):  # The pair was in no slice when the fault began.
                paths = fault.router.paths(*pair)
                before = (self._trace(pair, paths, ev) for ev in _evs(paths))
                return any(not fault.wires.isdisjoint(path.wires) for path in before)
        return False

    def forget(self, pairs: Collection[Pair] | None) -> None:
        if pairs is None:
            self._traced.clear()
        for pair in list(self._witnesses) if pairs is None else pairs:
            self._witnesses.pop(pair, None)

    def _is_cut(self, pair: Pair, dead: frozenset[int]) -> bool:
        if pair in self._witnesses and dead.isdisjoint(self._witnesses[pair]):
            return False
        paths, denied = self._fabric.router.paths(*pair), self._denylist.evs(pair)
        struck = False
        for ev in _evs(paths):
            wires, arrives = self._path(pair, ev)
            if not dead.isdisjoint(wires):
                struck |= arrives
            elif arrives and ev not in denied:
                self._witnesses[pair] = wires
                return False
        return struck

    def _path(self, pair: Pair, ev: int) -> _Path:
        known = self._traced[pair]
        if ev not in known:
            known[ev] = self._trace(pair, self._fabric.router.paths(*pair), ev)
        return known[ev]

    def _trace(self, pair: Pair, paths: Paths, ev: int) -> _Path:
        names, plane = self._fabric.nics, ev_plane(ev)
        wires = list(self._fabric.trace(names[pair[0]], plane, paths.usids(plane, ev_path(ev))))
        return _Path(tuple(wire.index for wire in wires), wires[-1].dst.node == names[pair[1]])


def _evs(paths: Paths) -> Iterator[int]:
    """Every EV, with the planes in turn, so that a dead plane is soon left."""
    counts = paths.counts
    for path in range(max(counts)):
        yield from (ev_value(plane, path) for plane, count in enumerate(counts) if path < count)
