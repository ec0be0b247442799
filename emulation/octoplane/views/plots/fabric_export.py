"""A fabric as other tools read it. Node-link JSON and containerlab files can be read back."""

import json
import re
from collections.abc import Callable
from decimal import Decimal

import networkx as nx
import yaml

from octoctl.model.errors import InputError
from octoctl.model.fabric import Fabric, Wire
from octoctl.model.units import NS
from octoplane.views.plots.fabric_drawing import draw

# Is given a fabric and its name, which must be `printable`.
Writer = Callable[[Fabric, str], str]


def _links(fabric: Fabric) -> list[Wire]:
    return [wire for wire in fabric.wires if wire.index < fabric.reverse(wire).index]


def _speed(wire: Wire) -> dict[str, str]:
    return {
        "rate": f"{Decimal(wire.rate_bps) / 10**9:f}Gb/s",
        "delay": f"{Decimal(wire.delay_ps) / NS:f}ns",
    }


def _attributes(fabric: Fabric, node: str) -> dict[str, str | int]:
    given = fabric.graph.nodes[node]
    return {key: given[key] for key in ("role", "plane", "tier") if given[key] is not None}


def node_link(fabric: Fabric, name: str) -> str:
    """Exports node-link JSON. networkx would reorder the links, whose order numbers the ports."""
    nodes = [
        {"id": node, **_attributes(fabric, node)}
        | ({"pos": list(given["position"])} if "position" in given else {})
        for node, given in fabric.graph.nodes.items()
    ]
    edges = [
        {"source": wire.src.node, "target": wire.dst.node, "key": key, **_speed(wire)}
        for key, wire in enumerate(_links(fabric))
    ]
    graph = {"directed": False, "multigraph": True, "graph": {"name": name}}
    return json.dumps({**graph, "nodes": nodes, "edges": edges}, indent=1) + "\n"


def containerlab(fabric: Fabric, name: str) -> str:
    """Exports a containerlab file. It leaves eth0 for management, and the images to the user."""
    nodes = {
        node: {"kind": "linux", "labels": {"role": given["role"]}}
        for node, given in fabric.graph.nodes.items()
    }
    links = [
        {
            "endpoints": [f"{end.node}:eth{end.port + 1}" for end in (wire.src, wire.dst)],
            "vars": _speed(wire),
        }
        for wire in _links(fabric)
    ]
    # containerlab expands `$NAME` and `{{ }}` in its files, and names containers after the lab.
    lab = {"name": re.sub(r"[^\w.-]+", "-", name), "topology": {"nodes": nodes, "links": links}}
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return yaml.dump(lab, Dumper=dumper, sort_keys=False, default_flow_style=None)


def graphml(fabric: Fabric, name: str) -> str:
    graph: nx.MultiGraph[str] = nx.MultiGraph(name=name)
    graph.add_nodes_from((node, _attributes(fabric, node)) for node in fabric.graph)
    for key, wire in enumerate(_links(fabric)):
        graph.add_edge(wire.src.node, wire.dst.node, key, **_speed(wire))
    return "\n".join(nx.generate_graphml(graph)) + "\n"


def dot(fabric: Fabric, name: str) -> str:
    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    lines = [f"graph {quoted(name)} {{", "  rankdir=BT"]
    lines += [f"  {quoted(switch)} [shape=box]" for switch in fabric.switches]
    lines += [f"  {quoted(wire.src.node)} -- {quoted(wire.dst.node)}" for wire in _links(fabric)]
    return "\n".join([*lines, "}\n"])


_WRITERS: dict[str, Writer] = {
    ".svg": draw,
    ".json": node_link,
    ".clab.yml": containerlab,
    ".clab.yaml": containerlab,
    ".graphml": graphml,
    ".dot": dot,
}


def writer_for(file_name: str) -> Writer:
    for ending, writer in _WRITERS.items():
        if file_name.lower().endswith(ending):
            return writer
    raise InputError(f"{file_name} must end in one of {', '.join(_WRITERS)}, to give its format")
