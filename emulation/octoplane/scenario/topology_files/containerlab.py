"""Reads containerlab's `*.clab.yml`. Only nodes and links are read, and no image runs."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

from octoctl.model.errors import suggest
from octoplane.scenario.document import Document, Location
from octoplane.scenario.topology_files.draft import TopologyDraft, name_of
from octoplane.scenario.topology_files.hosts import Node

# Ends that lie outside the lab.
_OUTSIDE = ("host", "mgmt-net", "macvlan")
_ONE_ENDED = (*_OUTSIDE, "vxlan", "vxlan-stitch", "dummy")
_TWO_ENDED = ("veth", "veth-stitch")
# Containers that the lab does not start, and traffic generators.
_HOST_KINDS = ("ext-container", "k8s-kind", "keysight_ixia-c-one", "ostinato", "spirent_stc")
_ROUTER_IMAGE = re.compile(r"frr|bird|gobgp|quagga|sonic|bmv2|openvswitch|vyos")
_HOST_IMAGE = re.compile(r"multitool|netshoot|iperf|alpine|busybox")


class _Settings(NamedTuple):
    """The settings that a node has or inherits. Each is empty if it is not set."""

    kind: str
    role: str
    group: str
    image: str


def read_containerlab(document: Document) -> TopologyDraft:
    draft = TopologyDraft(document)
    data = draft.mapping(document.data, (), "the file")
    topology = draft.mapping(data["topology"], ("topology",), "topology")
    nodes = draft.named(topology.get("nodes"), ("topology", "nodes"), "nodes")
    settings = {}
    for name, listed in nodes.items():
        location: Location = ("topology", "nodes", name)
        own = _settings(draft, topology, draft.mapping(listed, location, name))
        settings[name_of(name)] = own
        draft.add_node(Node(name_of(name), location, own.role or None))

    used: set[tuple[str, str]] = set()
    links = draft.listed(topology.get("links"), ("topology", "links"), "links")
    for number, listed in enumerate(links):
        location = ("topology", "links", number)
        link = draft.mapping(listed, location, "a link")
        if (kind := name_of(link.get("type") or "veth")) not in _TWO_ENDED:
            if kind not in _ONE_ENDED:
                hint = suggest(kind, [*_TWO_ENDED, *_ONE_ENDED])
                raise document.error((*location, "type"), f"unknown link type {kind}{hint}")
            draft.left_out.append(f"link {number + 1} ({kind})")
            continue
        ends = _ends(draft, link, location)
        if outside := [node for node, _ in ends if node in _OUTSIDE and node not in settings]:
            draft.left_out.append(f"link {number + 1} ({outside[0]})")
            continue
        for end in ends:
            if end in used:
                raise document.error(location, f"{end[0]}:{end[1]} is in two links")
            used.add(end)
        attributes = draft.mapping(link.get("labels"), location, "labels")
        attributes = attributes | draft.mapping(link.get("vars"), location, "vars")
        (a, b), interfaces = zip(*ends, strict=True)
        draft.add_link(a, b, location, attributes, interfaces)

    # Routers such as FRR are `linux` too, so among nothing else it takes a single link.
    degrees = Counter(node for node, _ in used)
    mixed = any(settings[node].kind != "linux" for node in degrees)
    images_differ = len({settings[node].image for node in degrees}) > 1
    for name in degrees:
        own = settings[name]
        draft.nodes[name] = replace(
            draft.nodes[name],
            hints=(own.group, _software_hint(own, images_differ)),
            may_be_host=own.kind == "linux" and (mixed or degrees[name] == 1),
        )
    return draft


def _software_hint(own: _Settings, images_differ: bool) -> str:
    """Returns the role that a node's kind or image suggests, unless all nodes run that image."""
    if own.kind == "linux" and images_differ:
        if _ROUTER_IMAGE.search(own.image):
            return "router"
        if _HOST_IMAGE.search(own.image):
            return "host"
    return "host" if own.kind in _HOST_KINDS else ""


def _settings(draft: TopologyDraft, topology: dict[str, Any], node: dict[str, Any]) -> _Settings:
    """Returns a node's settings. It inherits from its group, its kind and then the defaults."""

    def section(parent: dict[str, Any], key: object) -> dict[str, Any]:
        return draft.mapping(parent.get(str(key).lower()), ("topology",), str(key))

    def first(key: str, *sources: dict[str, Any]) -> Any:
        return next((source[key] for source in sources if source.get(key)), "")

    groups, defaults = section(topology, "groups"), section(topology, "defaults")
    own_group, usual_group = (section(groups, each.get("group")) for each in (node, defaults))
    kind = name_of(first("kind", node, own_group, usual_group, defaults))
    of_kind = section(section(topology, "kinds"), kind)
    group = first("group", node, of_kind, defaults)
    sources = (node, section(groups, group), of_kind, defaults)
    role = first("role", *(section(source, "labels") for source in sources))
    return _Settings(kind, name_of(role), name_of(group), name_of(first("image", *sources)))


def _ends(draft: TopologyDraft, link: dict[str, Any], location: Location) -> list[tuple[str, str]]:
    listed, ends = link.get("endpoints"), []
    for end in listed if isinstance(listed, list) else ():
        if isinstance(end, dict):
            end = draft.mapping(end, location, "an endpoint")
            node, interface = end.get("node"), end.get("interface")
        else:
            node, _, interface = str(end).partition(":")
        ends.append((name_of(str(node or "").strip()), str(interface or "").strip()))
    if len(ends) != 2 or not all(node and interface for node, interface in ends):
        raise draft.document.error(
            location, 'a link needs two endpoints, as in ["leaf1:eth1", "spine1:eth1"]'
        )
    return ends
