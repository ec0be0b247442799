"""One static route for each pair, chosen to unload the busiest link under all-to-all.

Load is the traffic on a link when every ordered pair sends one unit. An integer program for
this stalls even on 4x4x4, so pairs take turns to move to their cheapest route instead.
"""

import random
from collections.abc import Set
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from octoctl.torus.dor import Route, shortest_routes
from octoctl.torus.geometry import Torus, Vector
from octoctl.torus.symmetry import Symmetry
from octoctl.torus.wild_first import candidates

ROUNDS = 60
# Each pair holds some twenty candidates, and is visited once a round.
MOST_PAIRS = 20_000

# A source that stands for its class, and the destination's offset from it.
Pair = tuple[int, int]


class Option(NamedTuple):
    """`classes` has the class of each link of the route."""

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


class Solution(NamedTuple):
    routes: dict[Pair, Route]
    load: int


def is_tractable(torus: Torus, dead: Set[int]) -> bool:
    return len(Symmetry.of(torus, dead).sources) * torus.chips <= MOST_PAIRS


def optimise(problem: Problem, rounds: int = ROUNDS) -> Solution:
    """In shuffled rounds, each pair takes the route that adds least to Σ 2^load."""
    choices = [_Choice(options) for options in problem.options.values()]
    loads = np.zeros(problem.symmetry.link_classes)
    for choice in choices:
        loads[choice.classes] += choice.uses[0]
    movable = [choice for choice in choices if len(choice.uses) > 1]
    # No choice of routes does better than the shortest ones spread evenly.
    floor = np.ceil(loads.mean())
    best_load, best = loads.max(), [0] * len(choices)
    rng = random.Random(0)
    for _ in range(rounds):
        if best_load <= floor:
            break
        rng.shuffle(movable)
        for choice in movable:
            others = loads[choice.classes] - choice.uses[choice.taken]
            choice.taken = int((choice.growth @ np.exp2(others - others.max())).argmin())
            loads[choice.classes] = others + choice.uses[choice.taken]
        if loads.max() < best_load:
            best_load, best = loads.max(), [choice.taken for choice in choices]
    pairs = zip(problem.options.items(), best, strict=True)
    routes = {pair: options[taken].route for (pair, options), taken in pairs}
    return Solution(routes, int(best_load))


class _Choice:
    """`uses` counts, for each option of one pair, its links in each of `classes`."""

    def __init__(self, options: list[Option]) -> None:
        classes = sorted({each for option in options for each in option.classes})
        columns = {each: column for column, each in enumerate(classes)}
        self.classes = np.array(classes)
        self.uses = np.zeros((len(options), len(classes)))
        for row, option in zip(self.uses, options, strict=True):
            for each in option.classes:
                row[columns[each]] += 1
        self.growth = np.exp2(self.uses) - 1
        self.taken = 0
