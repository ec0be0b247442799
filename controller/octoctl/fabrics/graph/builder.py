"""A fabric of any shape, from lists of hosts, switches and links."""

import operator
import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, zip_longest
from unicodedata import normalize

import networkx as nx

from octoctl.model.errors import InputError, suggest
from octoctl.model.fabric import Fabric, Wire
from octoctl.model.layout import Point
from octoctl.model.link_names import PORT_NAMES
from octoctl.routing.cabling import Cabling
from octoctl.routing.detours import DetourMesh
from octoctl.routing.mesh import Gate, GraphRouter, Mesh
from octoctl.routing.usid import MAX_PLANES

# Routing keeps a table of all switches for each switch that traffic goes to.
MAX_SWITCHES = 2048
# The P4 parser takes an SRH of 33 segments, which with the address makes 204 uSIDs.
MAX_HOPS = 200
_MAX_SPRUNG_SWITCHES = 150
_NIC_NAME = re.compile(r"nic(\d+)")


@dataclass(frozen=True)
class Link:
    """A link of a topology file.

    `port_names` are what its source calls its ends, at `a` and at `b`.
    """

    a: str
    b: str
    rate_bps: int
    delay_ps: int
    port_names: tuple[str, ...] = ()

    def reversed(self) -> "Link":
        return Link(self.b, self.a, self.rate_bps, self.delay_ps, self.port_names[::-1])


def plain_name(text: str) -> str:
    """A node's name as scenarios and results write it: New York becomes new-york."""
    return re.sub(r"[^\w.-]+", "-", normalize("NFKC", text).lower())


class GraphFabric(Fabric):
    """A fabric built from a topology file.

    Its NICs also answer to the names that their hosts had, and any node to an alias.
    """

    def __init__(self, router: GraphRouter, hosts: Sequence[str]) -> None:
        super().__init__("graph", router)
        # What its source had that it has not.
        self.left_out: list[str] = []
        # Sentences about where its source may have been misread.
        self.warnings: list[str] = []
        # The nodes that have each alias, by their names in the source.
        self.aliases: dict[str, list[str]] = {}
        self.nic_of = {host: self.add_nic() for host in hosts}
        for host, nic in self.nic_of.items():
            self.graph.nodes[nic]["label"] = host

    def nic_number(self, name: str) -> int:
        nic = self._node(name)
        if not self.is_nic(nic) and not _NIC_NAME.fullmatch(name):
            known = [*self.nic_of, *self._aliases_of(self.nic_of)]
            hint = suggest(name, known) or f"; the first is {next(iter(self.nic_of))}"
            raise InputError(f"no host named {name}{hint}")
        return super().nic_number(nic)

    def require_switch(self, name: str) -> str:
        if (node := self._node(name)) not in self.graph or self.is_nic(node):
            known = [*self.switches, *self._aliases_of(set(self.switches))]
            raise InputError(f"no switch named {name}{suggest(name, known)}")
        return node

    def wires_between(self, a: str, b: str) -> list[Wire]:
        for name in (a, b):
            if self._node(name) not in self.graph:
                hint = suggest(name, [*self.graph, *self.nic_of, *self.aliases])
                raise InputError(f"no node named {name}{hint}")
        return super().wires_between(self._node(a), self._node(b))

    def _node(self, name: str) -> str:
        """The fabric's own name for a node. An unknown name comes back as it is."""
        plain = name if name in self.graph else plain_name(name)
        if plain in self.graph or plain in self.nic_of:
            return self.nic_of.get(plain, plain)
        first, *others = self.aliases.get(plain.strip("-"), [name])
        if others:
            ids = ", ".join([first, *others])
            raise InputError(f"several nodes are named {name}; use one of their ids: {ids}")
        return self.nic_of.get(first, first)

    def _aliases_of(self, nodes: Container[str]) -> list[str]:
        return [alias for alias, owners in self.aliases.items() if owners[0] in nodes]


def build_graph(
    hosts: Sequence[str],
    switches: Sequence[str],
    links: Sequence[Link],
    positions: Mapping[str, Point],
    extra_hops: int = 0,
) -> GraphFabric:
    """Hosts become NICs in the order given, and their links become ports in the order given.
    Every link must end on a switch."""
    hosts = _numbered(hosts, switches)
    if len(switches) > MAX_SWITCHES:
        raise InputError(f"it has {len(switches):,} switches, and the limit is {MAX_SWITCHES:,}")
    trunks: list[Link] = []
    ports: dict[str, list[Link]] = {host: [] for host in hosts}
    for link in links:
        if link.b in ports:
            ports[link.b].append(link.reversed())
        else:
            ports.get(link.a, trunks).append(link)
    core: nx.Graph[str] = nx.Graph()
    core.add_nodes_from(switches)
    core.add_edges_from((link.a, link.b) for link in trunks)
    _line_up_planes(core, ports)
    _require_short_paths(core, extra_hops)

    gates: list[list[Gate]] = []
    router = GraphRouter(DetourMesh(extra_hops) if extra_hops else Mesh(), gates)
    fabric = GraphFabric(router, hosts)
    places = _places(core, ports)
    for switch in switches:
        if switch not in places:
            raise InputError(f"no host can reach {switch}; link it to the rest, or remove it")
        fabric.add_switch(switch, plane=places[switch][0], tier=places[switch][1])
    cabling = Cabling(fabric, router.mesh)
    for host, own in ports.items():
        nic = fabric.nic_of[host]
        gates.append([])
        for link in own:
            gates[-1].append(cabling.attach(nic, link.b, link.rate_bps, link.delay_ps))
            _name_newest_ports(fabric, link)
    for link in trunks:
        cabling.trunk(link.a, link.b, link.rate_bps, link.delay_ps)
        _name_newest_ports(fabric, link)
    if not positions and any(places[link.a][1] == places[link.b][1] for link in trunks):
        positions = _spread_out(core)
    for node, position in positions.items():
        fabric.graph.nodes[fabric.nic_of.get(node, node)]["position"] = position
    return fabric


def _name_newest_ports(fabric: Fabric, link: Link) -> None:
    for wire, name in zip(fabric.wires[-2:], link.port_names, strict=False):
        fabric.graph.nodes[wire.src.node].setdefault(PORT_NAMES, {})[wire.src.port] = name


def _numbered(hosts: Sequence[str], switches: Sequence[str]) -> Sequence[str]:
    """A name such as nic3 must go on meaning NIC 3."""
    if len(hosts) < 2:
        raise InputError(f"a fabric needs at least two hosts, and this has {len(hosts)}")
    proper = [f"nic{number}" for number in range(len(hosts))]
    if set(hosts) == set(proper):
        return proper
    for name, due in zip_longest([*hosts, *switches], proper):
        if _NIC_NAME.fullmatch(name) and name != due:
            raise InputError(
                f"{name} would be taken for another NIC; "
                f"name the hosts nic0 to {proper[-1]}, or give {name} another name"
            )
    return hosts


def _line_up_planes(core: "nx.Graph[str]", ports: dict[str, list[Link]]) -> None:
    """Port p reaches port p, so sort each host's ports by the island of switches they lead to."""
    islands = {switch: n for n, part in enumerate(nx.connected_components(core)) for switch in part}
    served = Counter(island for own in ports.values() for island in {islands[x.b] for x in own})
    kinds: dict[tuple[int, ...], str] = {}
    for host, own in ports.items():
        if not 1 <= len(own) <= MAX_PLANES:
            raise InputError(f"host {host} has {len(own)} links; a NIC has 1 to {MAX_PLANES} ports")
        own.sort(key=lambda link: (-served[islands[link.b]], islands[link.b]))
        kinds.setdefault(tuple(islands[link.b] for link in own), host)
    for (mine, host), (theirs, other) in combinations(kinds.items(), 2):
        if not any(map(operator.eq, mine, theirs)):
            raise InputError(
                f"no path of switches joins {host} and {other} on ports of the same number, "
                "and hosts do not forward"
            )


def _require_short_paths(core: "nx.Graph[str]", extra_hops: int) -> None:
    for island in nx.connected_components(core):
        # The diameter is slow to find, and from one to two times the reach of any one switch.
        reach = max(nx.single_source_shortest_path_length(core, min(island)).values())
        if reach + extra_hops <= MAX_HOPS < 2 * reach + extra_hops:
            reach = nx.diameter(core.subgraph(island).copy(), usebounds=True)
        if (hops := reach + extra_hops) > MAX_HOPS:
            raise InputError(
                f"a path could cross {hops} links between switches; the limit is {MAX_HOPS}"
            )


def _places(core: "nx.Graph[str]", ports: dict[str, list[Link]]) -> dict[str, tuple[int, int]]:
    """Each switch's plane and tier: the port number of the nearest NIC, and how far it is."""
    places: dict[str, tuple[int, int]] = {}
    for own in ports.values():
        for plane, link in enumerate(own):
            places.setdefault(link.b, (plane, 1))
    queue = list(places)
    for switch in queue:
        plane, tier = places[switch]
        for neighbour in core[switch]:
            if neighbour not in places:
                places[neighbour] = (plane, tier + 1)
                queue.append(neighbour)
    return places


def _spread_out(core: "nx.Graph[str]") -> dict[str, Point]:
    """Links within a tier would all be drawn along one line."""
    sprung = len(core) <= _MAX_SPRUNG_SWITCHES and nx.is_connected(core)
    found = nx.kamada_kawai_layout(core) if sprung else nx.circular_layout(core)
    return {switch: (round(float(x), 4), round(float(y), 4)) for switch, (x, y) in found.items()}
