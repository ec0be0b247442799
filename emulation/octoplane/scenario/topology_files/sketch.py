"""The nodes and links of a topology file, and which of the nodes are hosts."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any
from unicodedata import normalize

from pydantic import TypeAdapter, ValidationError

from octoctl.errors import InputError, suggest
from octoctl.topology.graph import GraphFabric, Link, build_graph
from octoplane.scenario.document import Document, Location
from octoplane.scenario.fields import Duration, Rate
from octoplane.scenario.limits import MOST_LINKS, require_at_most

_HOST_ROLES = ("nic", "host", "server", "gpu", "client", "endpoint")
_HOST_NAME = re.compile(rf"(h|pc|srv|{'|'.join(_HOST_ROLES)})[-_]?\d.*")
_LONGEST_NAME = 64


@dataclass(frozen=True)
class Node:
    """`role` is as the file gives it. `may_be_host` is the format's own hint."""

    name: str
    location: Location
    role: str | None = None
    may_be_host: bool = False
    position: tuple[float, float] | None = None


@dataclass(frozen=True)
class _Edge:
    a: str
    b: str
    location: Location
    rate_bps: int | None
    delay_ps: int | None


def name_of(identifier: Any) -> str:
    """As a scenario writes it. networkx's (0, 1) becomes 0-1."""
    if isinstance(identifier, list):
        return "-".join(map(name_of, identifier))
    return re.sub(r"[^\w.-]+", "-", normalize("NFKC", str(identifier)).lower())


def position_of(value: Any) -> tuple[float, float] | None:
    """A position only helps a drawing, so one that cannot be read is left out."""
    try:
        x, y = map(float, value if isinstance(value, list) else ())
    except (TypeError, ValueError):
        return None
    return (x, y) if math.isfinite(x + y) else None


class Sketch:
    """`left_out` lists what the file has and the fabric will not."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.nodes: dict[str, Node] = {}
        self.left_out: list[str] = []
        self._edges: list[_Edge] = []
        self._quantities = {"rate": TypeAdapter(Rate), "delay": TypeAdapter(Duration)}

    def named(self, value: Any, location: Location, what: str) -> dict[str, Any]:
        """Keys that are names, and stay as they are written."""
        if not isinstance(value, dict | None):
            raise self.document.error(location, f"{what}: expected keys and values")
        return value or {}

    def mapping(self, value: Any, location: Location, what: str) -> dict[str, Any]:
        """Keys in lower case."""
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

    def add_link(self, a: str, b: str, location: Location, attributes: Mapping[str, Any]) -> None:
        with self.document.blame(*location):
            for name in (a, b):
                if name not in self.nodes:
                    raise InputError(f"no node named {name}{suggest(name, self.nodes)}")
            if a == b:
                raise InputError(f"a link joins {a} to itself")
            rate, delay = (self._quantity(key, attributes.get(key)) for key in ("rate", "delay"))
        self._edges.append(_Edge(a, b, location, rate, delay))

    def build(
        self, patterns: Sequence[str], rate_bps: int, delay_ps: int, extra_hops: int
    ) -> GraphFabric:
        """`patterns` name the hosts. The rate and delay are for links that have none."""
        linked = {name for edge in self._edges for name in (edge.a, edge.b)}
        self.left_out += [f"node {name}" for name in self.nodes if name not in linked]
        nodes = [node for node in self.nodes.values() if node.name in linked]
        hosts = dict.fromkeys(_hosts(nodes, patterns))
        switches = [node.name for node in nodes if node.name not in hosts]
        links = []
        for edge in self._edges:
            if edge.a in hosts and edge.b in hosts:
                raise self.document.error(
                    edge.location,
                    f"{edge.a} and {edge.b} are both hosts, and a link must end on a switch; "
                    "if one is a switch, list the hosts in the fabric's `hosts`",
                )
            links.append(Link(edge.a, edge.b, edge.rate_bps or rate_bps, edge.delay_ps or delay_ps))
        if not hosts:
            own = {f"nic{number}": switch for number, switch in enumerate(switches)}
            links += [Link(nic, switch, rate_bps, delay_ps) for nic, switch in own.items()]
            hosts = dict.fromkeys(own)
        try:
            require_at_most(len(links), MOST_LINKS, "links")
            positions = {node.name: node.position for node in nodes if node.position}
            fabric = build_graph(list(hosts), switches, links, positions, extra_hops)
        except InputError as error:
            raise InputError(f"{self.document.name}: {error}") from None
        fabric.left_out = self.left_out
        return fabric

    def _quantity(self, key: str, value: Any) -> int | None:
        try:
            return None if value is None else self._quantities[key].validate_python(value)
        except ValidationError as error:
            reason = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise InputError(f"{key}: {reason}") from None


def _hosts(nodes: Sequence[Node], patterns: Sequence[str]) -> list[str]:
    """By the first rule that finds any."""
    names = [node.name for node in nodes]
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise InputError(f"hosts: no linked node matches {pattern}{suggest(pattern, names)}")
    rules: list[Callable[[Node], object]] = [
        lambda node: any(fnmatchcase(node.name, pattern) for pattern in patterns),
        lambda node: node.role in _HOST_ROLES,
        lambda node: node.role is None and (node.may_be_host or _HOST_NAME.fullmatch(node.name)),
    ]
    found = ([node.name for node in nodes if rule(node)] for rule in rules)
    return next(filter(None, found), [])
