"""The choice of routes as a problem: which pairs there are, and what each may take."""

from collections.abc import Set
from dataclasses import dataclass
from typing import NamedTuple

from octoctl.fabrics.torus.dor import Route, shortest_routes
from octoctl.fabrics.torus.geometry import Torus, Vector
from octoctl.fabrics.torus.symmetry import Symmetry
from octoctl.fabrics.torus.wild_first import candidates

# Each pair holds some twenty candidates, and is visited once a round.
MAX_PAIRS = 20_000

# A source that stands for its class, and the destination's offset from it.
Pair = tuple[int, int]


class Option(NamedTuple):
    """One candidate route for a pair of chips.

    `classes` has the class of each link of the route.
    """

    route: Route
    classes: Vector


@dataclass(frozen=True)
class Problem:
    """The pairs that stand for all, each with its routes. Stranded pairs are left out."""

    symmetry: Symmetry
    options: dict[Pair, list[Option]]

    @classmethod
    def of(cls, torus: Torus, order: Vector, dead: Set[int] = frozenset()) -> "Problem":
        """With nothing dead there are no wild hops, so two virtual channels are enough."""
        symmetry = Symmetry.of(torus, dead)
        options = {}
        for src in symmetry.sources:
            for dst in range(torus.chips):
                routes = (
                    candidates(torus, order, dead, src, dst)
                    if dead
                    else shortest_routes(torus, order, src, dst)
                )
                distinct: dict[Vector, Option] = {}
                for route in routes if src != dst else ():
                    classes = tuple(sorted(map(symmetry.link_class, torus.links(src, route.hops))))
                    distinct.setdefault(classes, Option(route, classes))
                if distinct:
                    options[src, torus.offset(src, dst)] = list(distinct.values())
        return cls(symmetry, options)


def is_tractable(torus: Torus, dead: Set[int]) -> bool:
    return len(Symmetry.of(torus, dead).sources) * torus.chips <= MAX_PAIRS
