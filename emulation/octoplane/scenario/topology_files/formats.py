"""Tells a topology file's format by what is in it, whatever its name."""

from collections.abc import Callable

from octoplane.scenario.document import Document
from octoplane.scenario.topology_files.containerlab import read_containerlab
from octoplane.scenario.topology_files.node_link import read_node_link
from octoplane.scenario.topology_files.sketch import Sketch

_READERS: dict[str, Callable[[Document], Sketch]] = {
    "topology": read_containerlab,
    "nodes": read_node_link,
}


def is_topology(document: Document) -> bool:
    return isinstance(document.data, dict) and not _READERS.keys().isdisjoint(document.data)


def read_topology(document: Document) -> Sketch:
    if not is_topology(document):
        raise document.error(
            (), "expected node-link JSON, with `nodes`, or a containerlab file, with `topology`"
        )
    return next(read for key, read in _READERS.items() if key in document.data)(document)
