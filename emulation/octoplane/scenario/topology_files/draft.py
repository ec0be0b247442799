"""The nodes and links of a topology file, and the fabric that they make."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from octoctl.fabrics.graph.builder import GraphFabric, Link, build_graph, plain_name
from octoctl.model.errors import InputError, require_at_most, suggest
from octoplane.scenario.document import Document, Location
from octoplane.scenario.fields import Duration, Rate
from octoplane.scenario.limits import MAX_LINKS
from octoplane.scenario.topology_files.hosts import Node, choices, doubts, some

_LONGEST_NAME = 64


@dataclass(frozen=True)
class _Edge:
    a: str
    b: str
    location: Location
    rate_bps: int | None
    delay_ps: int | None
    port_names: tuple[str, ...]


def name_of(identifier: Any) -> str:
    """Returns a node's name as a scenario writes it: networkx's (0, 1) becomes 0-1."""
    if isinstance(identifier, list):
        return "-".join(map(name_of, identifier))
    return plain_name(str(identifier))


def position_of(value: Any) -> tuple[float, float] | None:
    """Returns a node's position. It only helps a drawing, so an unreadable one is ignored."""
    try:
        x, y = map(float, value if isinstance(value, list) else ())
    except (TypeError, ValueError):
        return None
    return (x, y) if math.isfinite(x + y) else None


class TopologyDraft:
    """The nodes and links read so far from a topology file.

    `left_out` lists what the file has and the fabric will not.
    """

    def __init__(self, document: Document) -> None:
        self.document = document
        self.nodes: dict[str, Node] = {}
        self.left_out: list[str] = []
        self._edges: list[_Edge] = []
        self._quantities = {"rate": TypeAdapter(Rate), "delay": TypeAdapter(Duration)}

    def named(self, value: Any, location: Location, what: str) -> dict[str, Any]:
        """Returns a mapping whose keys are names, which stay as they are written."""
        if not isinstance(value, dict | None):
            raise self.document.error(location, f"{what}: expected keys and values")
        return value or {}

    def mapping(self, value: Any, location: Location, what: str) -> dict[str, Any]:
        """Returns a mapping with its keys in lower case."""
        mapping: dict[str, Any] = {}
        for key, each in self.named(value, location, what).items():
            if mapping.setdefault(key.lower(), each) != each:
                message = f"{key.lower()} is given twice, ignoring case; keep one"
                raise self.document.error((*location, key), message)
        return mapping

    def listed(self, value: Any, location: Location, what: str) -> list[Any]:
        if not isinstance(value, list) or not value:
            raise self.document.error(location, f"{what} is missing, empty or not a list")
        return value

    def add_node(self, node: Node) -> None:
        if not 0 < len(node.name) <= _LONGEST_NAME:
            raise self.document.error(node.location, f"a name has 1 to {_LONGEST_NAME} characters")
        if node.name in self.nodes:
            raise self.document.error(
                node.location, f"two nodes are named {node.name}, ignoring case and punctuation"
            )
        self.nodes[node.name] = node

    def add_link(
        self,
        a: str,
        b: str,
        location: Location,
        attributes: Mapping[str, Any],
        port_names: Sequence[str],
    ) -> None:
        with self.document.blame(*location):
            for name in (a, b):
                if name not in self.nodes:
                    raise InputError(f"no node named {name}{suggest(name, self.nodes)}")
            if a == b:
                raise InputError(f"a link joins {a} to itself")
            rate, delay = (self._quantity(key, attributes.get(key)) for key in ("rate", "delay"))
        ports = tuple(name.strip().lower() for name in port_names)
        self._edges.append(_Edge(a, b, location, rate, delay, ports))

    def build(
        self, patterns: Sequence[str], rate_bps: int, delay_ps: int, extra_hops: int
    ) -> GraphFabric:
        """Builds the fabric.

        `patterns` name the hosts. The rate and delay are for links that have none.
        """
        neighbours: defaultdict[str, set[str]] = defaultdict(set)
        for edge in self._edges:
            neighbours[edge.a].add(edge.b)
            neighbours[edge.b].add(edge.a)
        self.left_out += [f"node {name}" for name in self.nodes if name not in neighbours]
        nodes = [node for node in self.nodes.values() if node.name in neighbours]
        refusals: list[InputError] = []
        for hosts in (tried := choices(nodes, patterns)):
            try:
                fabric = self._fabric(nodes, hosts, rate_bps, delay_ps, extra_hops)
            except InputError as error:
                refusals.append(error)
                continue
            if not patterns:
                fabric.warnings += doubts(nodes, hosts, neighbours)
            if refusals:
                fabric.warnings.append(f"{some(tried[0])} cannot be the hosts: {refusals[0]}.")
            fabric.left_out = self.left_out
            _add_aliases(fabric, nodes)
            return fabric
        raise refusals[0]

    def _fabric(
        self, nodes: list[Node], chosen: list[str], rate_bps: int, delay_ps: int, extra_hops: int
    ) -> GraphFabric:
        hosts = dict.fromkeys(chosen)
        switches = [node.name for node in nodes if node.name not in hosts]
        links = []
        for edge in self._edges:
            if edge.a in hosts and edge.b in hosts:
                raise self.document.error(
                    edge.location,
                    f"{edge.a} and {edge.b} are both hosts, and a link must end on a switch; "
                    "if one is a switch, list the hosts in the fabric's `hosts`",
                )
            speed = edge.rate_bps or rate_bps, edge.delay_ps or delay_ps
            links.append(Link(edge.a, edge.b, *speed, edge.port_names))
        if not hosts:
            own = {f"nic{number}": switch for number, switch in enumerate(switches)}
            links += [Link(nic, switch, rate_bps, delay_ps) for nic, switch in own.items()]
            hosts = dict.fromkeys(own)
        try:
            require_at_most(len(links), MAX_LINKS, "links")
            positions = {node.name: node.position for node in nodes if node.position}
            return build_graph(list(hosts), switches, links, positions, extra_hops)
        except InputError as error:
            raise InputError(f"{self.document.name}: {error}") from None

    def _quantity(self, key: str, value: Any) -> int | None:
        try:
            return None if value is None else self._quantities[key].validate_python(value)
        except ValidationError as error:
            reason = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise InputError(f"{key}: {reason}") from None


def _add_aliases(fabric: GraphFabric, nodes: Sequence[Node]) -> None:
    hidden = []
    for node in nodes:
        if node.alias is None or node.alias in (node.name, fabric.nic_of.get(node.name)):
            continue
        if node.alias in fabric.graph or node.alias in fabric.nic_of:
            hidden.append(node.alias)
        else:
            fabric.aliases.setdefault(node.alias, []).append(node.name)
    if hidden:
        fabric.warnings.append(
            f"Some nodes' names are the ids of other nodes, and mean those: {some(hidden)}."
        )
