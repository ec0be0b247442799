"""containerlab's `*.clab.yml`. Only nodes and links are read: no image runs."""

from collections import Counter
from dataclasses import replace
from typing import Any

from octoctl.errors import suggest
from octoplane.scenario.document import Document, Location
from octoplane.scenario.topology_files.sketch import Node, Sketch, name_of

# Ends that lie outside the lab.
_OUTSIDE = ("host", "mgmt-net", "macvlan")
_ONE_ENDED = (*_OUTSIDE, "vxlan", "vxlan-stitch", "dummy")


def read_containerlab(document: Document) -> Sketch:
    sketch = Sketch(document)
    data = sketch.mapping(document.data, (), "the file")
    topology = sketch.mapping(data["topology"], ("topology",), "topology")
    nodes = sketch.named(topology.get("nodes"), ("topology", "nodes"), "nodes")
    kinds = {}
    for name, listed in nodes.items():
        location: Location = ("topology", "nodes", name)
        kind, role = _kind_and_role(sketch, topology, sketch.mapping(listed, location, name))
        kinds[name_of(name)] = kind
        sketch.add_node(Node(name_of(name), location, role))

    used: set[tuple[str, str]] = set()
    links = sketch.listed(topology.get("links"), ("topology", "links"), "links")
    for number, listed in enumerate(links):
        location = ("topology", "links", number)
        link = sketch.mapping(listed, location, "a link")
        if (kind := name_of(link.get("type") or "veth")) != "veth":
            if kind not in _ONE_ENDED:
                hint = suggest(kind, ["veth", *_ONE_ENDED])
                raise document.error((*location, "type"), f"unknown link type {kind}{hint}")
            sketch.left_out.append(f"link {number + 1} ({kind})")
            continue
        ends = _ends(sketch, link, location)
        if outside := [node for node, _ in ends if node in _OUTSIDE and node not in kinds]:
            sketch.left_out.append(f"link {number + 1} ({outside[0]})")
            continue
        for end in ends:
            if end in used:
                raise document.error(location, f"{end[0]}:{end[1]} is in two links")
            used.add(end)
        attributes = sketch.mapping(link.get("labels"), location, "labels")
        attributes = attributes | sketch.mapping(link.get("vars"), location, "vars")
        sketch.add_link(ends[0][0], ends[1][0], location, attributes)

    # Routers such as FRR are `linux` too, so among nothing else it takes a single link.
    degrees = Counter(node for node, _ in used)
    mixed = any(kinds[node] != "linux" for node in degrees)
    for name, node in sketch.nodes.items():
        if kinds[name] == "linux" and (mixed or degrees[name] == 1):
            sketch.nodes[name] = replace(node, may_be_host=True)
    return sketch


def _kind_and_role(
    sketch: Sketch, topology: dict[str, Any], node: dict[str, Any]
) -> tuple[str, str | None]:
    """A node inherits from its group, then from its kind, then from the defaults."""

    def section(parent: dict[str, Any], key: object) -> dict[str, Any]:
        return sketch.mapping(parent.get(str(key).lower()), ("topology",), str(key))

    group = section(section(topology, "groups"), node.get("group"))
    defaults = section(topology, "defaults")
    kind = name_of(node.get("kind") or group.get("kind") or defaults.get("kind"))
    for source in (node, group, section(section(topology, "kinds"), kind), defaults):
        if role := section(source, "labels").get("role"):
            return kind, name_of(role)
    return kind, None


def _ends(sketch: Sketch, link: dict[str, Any], location: Location) -> list[tuple[str, str]]:
    listed, ends = link.get("endpoints"), []
    for end in listed if isinstance(listed, list) else ():
        if isinstance(end, dict):
            end = sketch.mapping(end, location, "an endpoint")
            node, interface = end.get("node"), end.get("interface")
        else:
            node, _, interface = str(end).partition(":")
        ends.append((name_of(str(node or "").strip()), str(interface or "").strip()))
    if len(ends) != 2 or not all(node and interface for node, interface in ends):
        raise sketch.document.error(
            location, 'a link needs two endpoints, as in ["leaf1:eth1", "spine1:eth1"]'
        )
    return ends
