"""Reads networkx's node-link JSON, whose links are `edges` or, before networkx 3.6, `links`."""

from typing import Any

from octoplane.scenario.document import Document, Location
from octoplane.scenario.topology_files.draft import TopologyDraft, name_of, position_of
from octoplane.scenario.topology_files.hosts import Node


def read_node_link(document: Document) -> TopologyDraft:
    draft = TopologyDraft(document)
    data = draft.mapping(document.data, (), "the file")
    if str(data.get("directed")).lower() == "true":
        raise document.error(
            ("directed",), "links carry both ways; save the graph after to_undirected()"
        )
    if "edges" in data and "links" in data:
        raise document.error(("links",), "it has both edges and links; keep one")

    def required(entry: dict[str, Any], key: str, location: Location) -> str:
        if entry.get(key) is None or isinstance(entry[key], dict):
            raise document.error(location, f"an entry of {location[0]} needs a name as its {key}")
        return name_of(entry[key])

    for number, listed in enumerate(draft.listed(data["nodes"], ("nodes",), "nodes")):
        location = ("nodes", number)
        node = draft.mapping(listed, location, "a node")
        role = node.get("role") or node.get("type") or node.get("kind")
        position = position_of(node.get("pos") or node.get("position"))
        name = required(node, "id", location)
        # GML and GraphML files, such as the Topology Zoo's, keep the name in `label`.
        given = node.get("name") or node.get("label")
        alias = name_of(given).strip("-") or None if isinstance(given, str) else None
        draft.add_node(Node(name, location, role and name_of(role), alias, position=position))
    key = "links" if "links" in data else "edges"
    for number, listed in enumerate(draft.listed(data.get(key), (key,), key)):
        location = (key, number)
        edge = draft.mapping(listed, location, "a link")
        a, b = (required(edge, end, location) for end in ("source", "target"))
        # A multigraph tells parallel links apart by their keys.
        ports = [] if edge.get("key") is None else [str(edge["key"])] * 2
        draft.add_link(a, b, location, edge, ports)
    return draft
