"""Dimension-order routing (DOR): finish each dimension in turn, the shortest way."""

from typing import NamedTuple

from octoctl.fabrics.torus.geometry import DIMENSIONS, Torus, Vector, direction_of
from octoctl.model.errors import InputError


class Route(NamedTuple):
    """Directions to take. The first `wild` of them are outside the dimension order."""

    hops: Vector
    wild: int = 0


def parse_order(text: str) -> Vector:
    if sorted(text.lower()) != list(DIMENSIONS):
        raise InputError(f"order must name x, y and z once each, such as zxy, not {text}")
    return tuple(map(DIMENSIONS.index, text.lower()))


def order_name(order: Vector) -> str:
    return "".join(DIMENSIONS[dimension] for dimension in order)


def longest_first(torus: Torus) -> Vector:
    return tuple(sorted(range(3), key=lambda dimension: -torus.sides[dimension]))


def walk(move: Vector, order: Vector) -> Vector:
    hops: Vector = ()
    for dimension in order:
        hops += (direction_of(dimension, move[dimension]),) * abs(move[dimension])
    return hops


def shortest_routes(torus: Torus, order: Vector, src: int, dst: int) -> list[Route]:
    return [Route(walk(move, order)) for move in torus.displacements(src, dst)]


def dor_route(torus: Torus, order: Vector, src: int, dst: int) -> Route:
    """Of equally short ways, an even source coordinate takes the positive one."""
    signs = [-1 if at % 2 else 1 for at in torus.points[src]]
    move = max(torus.displacements(src, dst), key=lambda move: [signs[d] * move[d] for d in order])
    return Route(walk(move, order))
