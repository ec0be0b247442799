"""Where to draw a fabric's nodes: in the unit square, with x to the right and y upward.

A node with a `position` attribute in `fabric.graph` keeps it, up to scale. A fabric with none
is drawn in tiers, with the NICs at the bottom and the planes side by side.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from octoctl.model.fabric import Fabric

Point = tuple[float, float]
Layout = dict[str, Point]

# The share of a plane's width that is left empty on each side of it.
_PLANE_MARGIN = 0.08
# How far an unplaced node stands from its neighbours, as a share of the usual spacing.
_ASIDE = 0.35


def layout(fabric: Fabric) -> Layout:
    """The whole fabric in one picture."""
    return _arrange(fabric, [*fabric.nics, *fabric.switches])


def plane_layouts(fabric: Fabric) -> dict[int, Layout]:
    """A picture for each plane, of its switches and of the NICs that reach them.

    It is empty if a link joins two planes, since no such picture could show that link.
    """
    plane_of = {node: data["plane"] for node, data in fabric.graph.nodes.items()}
    members: defaultdict[int, dict[str, None]] = defaultdict(dict)
    for wire in fabric.wires:
        ends = (wire.src.node, wire.dst.node)
        planes = {plane for node in ends if (plane := plane_of[node]) is not None}
        if len(planes) != 1:
            return {}
        members[planes.pop()].update(dict.fromkeys(ends))
    nodes = [*fabric.nics, *fabric.switches]
    return {
        plane: _arrange(fabric, [node for node in nodes if node in members[plane]])
        for plane in sorted(members)
    }


def _arrange(fabric: Fabric, nodes: Sequence[str]) -> Layout:
    attributes = fabric.graph.nodes
    given = {
        node: (float(position[0]), float(position[1]))
        for node in nodes
        if (position := attributes[node].get("position")) is not None
    }
    return _fitted(_around(fabric, nodes, given)) if given else _tiered(fabric, nodes)


def _tiered(fabric: Fabric, nodes: Sequence[str]) -> Layout:
    rows: defaultdict[tuple[int | None, int], list[str]] = defaultdict(list)
    for node in nodes:
        attributes = fabric.graph.nodes[node]
        rows[attributes["plane"], attributes["tier"]].append(node)
    planes = sorted({plane for plane, _ in rows if plane is not None})
    tiers = sorted({tier for _, tier in rows})
    margin = _PLANE_MARGIN if len(planes) > 1 else 0
    placed = {}
    for (plane, tier), row in rows.items():
        left, width = 0.0, 1.0
        if plane is not None:
            left = (planes.index(plane) + margin) / len(planes)
            width = (1 - 2 * margin) / len(planes)
        y = tiers.index(tier) / (len(tiers) - 1) if len(tiers) > 1 else 0.5
        for number, node in enumerate(row):
            placed[node] = (left + width * (number + 0.5) / len(row), y)
    return placed


def _around(fabric: Fabric, nodes: Sequence[str], given: Layout) -> Layout:
    """Put each node that has no position beside those of its neighbours that have one."""
    placed = dict(given)
    xs, ys = zip(*given.values(), strict=True)
    span = max(max(xs) - min(xs), max(ys) - min(ys)) or 1.0
    step = _ASIDE * span / max(1.0, math.sqrt(len(given)) - 1)
    while waiting := [node for node in nodes if node not in placed]:
        anchors: defaultdict[Point, list[str]] = defaultdict(list)
        for node in waiting:
            if near := [placed[other] for other in fabric.graph[node] if other in placed]:
                anchors[fmean(x for x, _ in near), fmean(y for _, y in near)].append(node)
        if not anchors:
            anchors[min(xs) - step, min(ys) - step] = waiting
        for (x, y), group in anchors.items():
            for number, node in enumerate(group):
                angle = -math.pi / 4 - 2 * math.pi * number / len(group)
                placed[node] = (x + step * math.cos(angle), y + step * math.sin(angle))
    return placed


def _fitted(placed: Layout) -> Layout:
    def scaled(values: Sequence[float]) -> list[float]:
        low, span = min(values), max(values) - min(values)
        return [(value - low) / span if span else 0.5 for value in values]

    xs, ys = zip(*placed.values(), strict=True)
    return dict(zip(placed, zip(scaled(xs), scaled(ys), strict=True), strict=True))
