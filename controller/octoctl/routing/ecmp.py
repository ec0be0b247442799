"""Shortest-path ECMP routes, as a routing protocol would leave them once it has converged."""

import hashlib
from collections.abc import Collection, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from octoctl.model.fabric import Fabric
from octoctl.p4rt.entry import Match, TableEntry
from octoctl.routing.usid import mac, nic_address

# A switch's equal-cost ports towards one NIC. It is empty if there is no route.
Group = tuple[int, ...]


class Routes:
    """Routes over the links that have no wire in `down`. A NIC forwards nothing."""

    def __init__(self, fabric: Fabric, down: Collection[int] = ()) -> None:
        self.wires = list(fabric.wires)
        self._nics = fabric.nics
        self._live = {
            node: [
                wire
                for wire in fabric.ports(node)
                if wire.index not in down and fabric.reverse(wire).index not in down
            ]
            for node in (*fabric.nics, *fabric.switches)
        }
        self._upstream: dict[str, list[str]] = {switch: [] for switch in fabric.switches}
        last_hops: dict[str, set[str]] = {nic: set() for nic in fabric.nics}
        for switch in fabric.switches:
            for wire in self._live[switch]:
                if wire.dst.node in last_hops:
                    last_hops[wire.dst.node].add(switch)
                else:
                    self._upstream[wire.dst.node].append(switch)
        # NICs that hang on the same switches share one search.
        self._last_hops = [frozenset(last_hops[nic]) for nic in fabric.nics]
        self._distances = {ends: self._search(ends) for ends in set(self._last_hops)}

    def groups(self, switch: str) -> list[Group]:
        """By NIC number."""
        wires = self._live[switch]
        onward = {
            ends: tuple(w.src.port for w in wires if hops.get(w.dst.node) == hops[switch] - 1)
            for ends, hops in self._distances.items()
            if switch in hops
        }
        return [
            tuple(wire.src.port for wire in wires if wire.dst.node == nic)
            if switch in ends
            else onward.get(ends, ())
            for nic, ends in zip(self._nics, self._last_hops, strict=True)
        ]

    def _search(self, ends: frozenset[str]) -> dict[str, int]:
        hops = dict.fromkeys(ends, 0)
        reached = list(ends)
        for switch in reached:
            for neighbour in self._upstream[switch]:
                if neighbour not in hops:
                    hops[neighbour] = hops[switch] + 1
                    reached.append(neighbour)
        return hops


_HEALTHY: WeakKeyDictionary[Fabric, Routes] = WeakKeyDictionary()


def healthy_routes(fabric: Fabric) -> Routes:
    """Kept, since switches are programmed one at a time."""
    if fabric not in _HEALTHY or _HEALTHY[fabric].wires != fabric.wires:
        _HEALTHY[fabric] = Routes(fabric)
    return _HEALTHY[fabric]


class Changes(NamedTuple):
    """To be written in this order, so that no route ever names a missing group."""

    insert: list[TableEntry]
    modify: list[TableEntry]


class EcmpTables:
    """What one switch has in `route` and `ecmp_member`. A group, once written, never changes."""

    def __init__(self, fabric: Fabric, switch: str) -> None:
        self._fabric = fabric
        self._switch = switch
        self._multiplier = int.from_bytes(hashlib.sha256(switch.encode()).digest()[:4], "big") | 1
        self._ids: dict[Group, int] = {}
        self._installed: list[Group] = []

    @property
    def lacks_routes(self) -> bool:
        return not all(self._installed)

    def update(self, routes: Routes) -> Changes:
        """The writes that bring the switch to these routes. The first call only inserts."""
        changes = Changes([], [])
        wanted = routes.groups(self._switch)
        for nic, group in enumerate(wanted):
            if group and group not in self._ids:
                self._ids[group] = len(self._ids)
                changes.insert.extend(self._members(group))
            if not self._installed:
                changes.insert.append(self._route(nic, group))
            elif group != self._installed[nic]:
                changes.modify.append(self._route(nic, group))
        self._installed = wanted
        return changes

    def _members(self, group: Group) -> Iterator[TableEntry]:
        wires = self._fabric.ports(self._switch)
        for member, port in enumerate(group):
            key = (Match(self._ids[group]), Match(member))
            yield TableEntry("ecmp_member", key, "route_to", (port, mac(wires[port].dst.usid)))

    def _route(self, nic: int, group: Group) -> TableEntry:
        key = (Match(nic_address(nic)),)
        if not group:
            return TableEntry("route", key, "unreachable")
        params = (self._ids[group], len(group), self._multiplier)
        return TableEntry("route", key, "set_group", params)
