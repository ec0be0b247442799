"""The routes of a whole torus, under one policy and one set of dead links."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from typing import Literal

from octoctl.fabrics.torus.dor import Route, dor_route, longest_first, shortest_routes
from octoctl.fabrics.torus.geometry import Torus, Vector
from octoctl.fabrics.torus.problem import Pair, Problem, is_tractable
from octoctl.fabrics.torus.symmetry import Symmetry
from octoctl.fabrics.torus.wild_first import any_route, candidates, order_around

Policy = Literal["optimised", "dor", "spray"]


@dataclass(frozen=True)
class Routing:
    """A torus's routing policy and dimension order.

    With no `order`, the longest dimension goes first.
    """

    policy: Policy = "optimised"
    order: Vector | None = None


@dataclass(frozen=True, eq=False)
class Routes:
    """What is not in `chosen` is worked out when asked for, so a large torus costs little."""

    torus: Torus
    policy: Policy
    order: Vector
    dead: frozenset[int]
    symmetry: Symmetry
    chosen: Mapping[Pair, Route] = field(default_factory=dict)

    def between(self, src: int, dst: int) -> list[Route]:
        """Shortest first. Their number does not depend on what is dead, so EVs stay valid."""
        torus = self.torus
        if chosen := self.chosen.get((self.symmetry.representative(src), torus.offset(src, dst))):
            return [chosen]
        if self.policy == "spray":
            routes = shortest_routes(torus, self.order, src, dst)
        else:
            routes = [dor_route(torus, self.order, src, dst)]
        live = [route for route in routes if self.is_live(src, route)]
        if len(live) < len(routes):
            detours = self._detours(src, dst) or routes
            # The turn differs from pair to pair, so that they do not all crowd one detour.
            turns = range(src + dst, src + dst + len(routes) - len(live))
            live += [detours[turn % len(detours)] for turn in turns]
        return sorted(live, key=lambda route: len(route.hops))

    def is_live(self, src: int, route: Route) -> bool:
        return not self.dead or self.dead.isdisjoint(self.torus.links(src, route.hops))

    def all_pairs(self) -> Iterator[tuple[int, list[Route]]]:
        """For each ordered pair that is not cut off, the source and the routes."""
        for src in range(self.torus.chips):
            for dst in range(self.torus.chips):
                if src != dst and self.is_live(src, (routes := self.between(src, dst))[0]):
                    yield src, routes

    def load(self) -> Fraction:
        """The busiest link's traffic when each pair spreads one unit evenly over its routes."""
        crossings: Counter[tuple[int, int]] = Counter()
        for src, routes in self.all_pairs():
            for route in routes:
                crossings.update((link, len(routes)) for link in self.torus.links(src, route.hops))
        loads: dict[int, Fraction] = {}
        for (link, ways), count in crossings.items():
            loads[link] = loads.get(link, 0) + Fraction(count, ways)
        return max(loads.values(), default=Fraction(0))

    def _detours(self, src: int, dst: int) -> list[Route]:
        if found := candidates(self.torus, self.order, self.dead, src, dst):
            return [route for route in found if len(route.hops) == len(found[0].hops)]
        route = any_route(self.torus, self.dead, src, dst)
        return [] if route is None else [route]


@lru_cache(maxsize=32)
def plan_routes(torus: Torus, routing: Routing, dead: frozenset[int] = frozenset()) -> Routes:
    """A fault too large to optimise round is passed by the shortest wild-first routes."""
    order = order_around(routing.order or longest_first(torus), dead)
    chosen = {}
    if routing.policy == "optimised" and is_tractable(torus, dead):
        # It needs numpy, which other fabrics start faster without.
        from octoctl.fabrics.torus.optimise import optimise

        chosen = optimise(Problem.of(torus, order, dead)).routes
    return Routes(torus, routing.policy, order, dead, Symmetry.of(torus, dead), chosen)
