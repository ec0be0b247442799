"""One static route for each pair, chosen to unload the busiest link under all-to-all.

Load is the traffic on a link when every ordered pair sends one unit. An integer program for
this stalls even on 4x4x4, so pairs take turns to move to their cheapest route instead.
"""

import math
import random
from typing import NamedTuple

import numpy as np

from octoctl.fabrics.torus.dor import Route
from octoctl.fabrics.torus.geometry import DIRECTIONS
from octoctl.fabrics.torus.problem import Option, Pair, Problem

_ROUNDS = 60
_MIN_MOVES = 20_000
_KICKS = 8


class Solution(NamedTuple):
    routes: dict[Pair, Route]
    load: int


def optimise(problem: Problem) -> Solution:
    """In shuffled rounds, each pair takes the route that adds least to Σ 2^load."""
    choices = [_Choice(options) for options in problem.options.values()]
    loads = np.zeros(problem.symmetry.link_classes)
    for choice in choices:
        loads[choice.classes] += choice.uses[0]
    movable = [choice for choice in choices if len(choice.uses) > 1]
    floor = _floor(problem)
    best_load, best = loads.max(), [0] * len(choices)
    rng = random.Random(0)
    settled = False
    for _ in range(max(_ROUNDS, _MIN_MOVES // max(1, len(movable)))):
        if best_load <= floor:
            break
        rng.shuffle(movable)
        # Where no single move helps, a few at random open the way to others.
        kicks, settled = _KICKS * settled, True
        for position, choice in enumerate(movable):
            others = loads[choice.classes] - choice.uses[choice.taken]
            if position < kicks:
                taken = rng.randrange(len(choice.uses))
            else:
                taken = int((choice.growth @ np.exp2(others - others.max())).argmin())
            settled &= taken == choice.taken
            choice.taken = taken
            loads[choice.classes] = others + choice.uses[taken]
        if loads.max() < best_load:
            best_load, best = loads.max(), [choice.taken for choice in choices]
    pairs = zip(problem.options.items(), best, strict=True)
    routes = {pair: options[taken].route for (pair, options), taken in pairs}
    return Solution(routes, int(best_load))


def _floor(problem: Problem) -> int:
    """No routes beat the fewest hops spread evenly, over all links or over one dimension's."""
    sources = len(problem.symmetry.sources)
    floors = []
    for directions in (range(DIRECTIONS), (0, 1), (2, 3), (4, 5)):
        hops = sum(
            min(sum(map(option.route.hops.count, directions)) for option in options)
            for options in problem.options.values()
        )
        floors.append(math.ceil(hops / (sources * len(directions))))
    return max(floors)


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
