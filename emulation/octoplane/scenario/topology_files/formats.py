"""Tells a topology file's format by what is in it, whatever its name."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from octoplane.scenario.document import MAX_BYTES, Document
from octoplane.scenario.text import read_text
from octoplane.scenario.topology_files.containerlab import read_containerlab
from octoplane.scenario.topology_files.draft import TopologyDraft
from octoplane.scenario.topology_files.node_link import read_node_link

_READERS: dict[str, Callable[[Document], TopologyDraft]] = {
    "topology": read_containerlab,
    "nodes": read_node_link,
}
# JSON writes an emoji as two escapes, and the YAML parser, which reads JSON too, refuses them.
_SURROGATES = re.compile(r"\\\\|\\u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}")


def open_topology(path: Path) -> Document:
    """Parses a topology file. Keys stay as they are written, since node names are among them."""

    def whole(found: re.Match[str]) -> str:
        return json.dumps(json.loads(f'"{found[0]}"'), ensure_ascii=False)[1:-1]

    text = _SURROGATES.sub(whole, read_text(path, MAX_BYTES))
    return Document(text, str(path), path.absolute().parent, fold_keys=False)


def is_topology(document: Document) -> bool:
    return _reader(document) is not None


def read_topology(document: Document) -> TopologyDraft:
    if (read := _reader(document)) is None:
        raise document.error(
            (), "expected node-link JSON, with `nodes`, or a containerlab file, with `topology`"
        )
    return read(document)


def _reader(document: Document) -> Callable[[Document], TopologyDraft] | None:
    keys = {key.lower() for key in document.data} if isinstance(document.data, dict) else ()
    return next((read for key, read in _READERS.items() if key in keys), None)
