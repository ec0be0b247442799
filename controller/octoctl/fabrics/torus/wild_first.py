"""Wild-first routing round dead links.

A route may start with one hop in each dimension but the first, in reverse dimension order,
and is DOR from there. Passing a dead link takes a move in another dimension both before
and after it, so a link of the last dimension cannot be passed.
"""

from collections.abc import Set
from itertools import product

from octoctl.fabrics.torus.dor import Route, walk
from octoctl.fabrics.torus.geometry import DIRECTIONS, Torus, Vector

_SPARE_HOPS = 2


def order_around(order: Vector, dead: Set[int]) -> Vector:
    """The nearest order that does not end in a dimension with a dead link, if there is one."""
    broken = {link % DIRECTIONS // 2 for link in dead}
    if order[-1] not in broken or len(broken) == 3:
        return order
    return tuple(sorted(order, key=lambda dimension: dimension not in broken))


def candidates(torus: Torus, order: Vector, dead: Set[int], src: int, dst: int) -> list[Route]:
    """The live, loop-free routes at most two hops longer than the best, shortest first."""
    far_ends = torus.far_ends
    found: dict[Vector, Route] = {}
    steps = [((), (2 * dimension,), (2 * dimension + 1,)) for dimension in order[:0:-1]]
    for prefix in sorted((first + second for first, second in product(*steps)), key=len):
        landing = far_ends[torus.links(src, prefix)[-1]] if prefix else src
        for move in torus.displacements(landing, dst):
            hops = prefix + walk(move, order)
            links = torus.links(src, hops)
            visited = {src, *(far_ends[link] for link in links)}
            if len(visited) > len(links) and dead.isdisjoint(links):
                found.setdefault(hops, Route(hops, len(prefix)))
    most = min(map(len, found), default=0) + _SPARE_HOPS
    routes = [route for route in found.values() if len(route.hops) <= most]
    return sorted(routes, key=lambda route: len(route.hops))


def any_route(torus: Torus, dead: Set[int], src: int, dst: int) -> Route | None:
    """A shortest live route with no regard to order, for a pair that wild-first strands."""
    reached: dict[int, Vector] = {src: ()}
    queue = [src]
    for chip in queue:
        if chip == dst:
            return Route(reached[dst], wild=len(reached[dst]))
        for direction in range(DIRECTIONS):
            link = DIRECTIONS * chip + direction
            if link not in dead and (far := torus.far_ends[link]) not in reached:
                reached[far] = (*reached[chip], direction)
                queue.append(far)
    return None
