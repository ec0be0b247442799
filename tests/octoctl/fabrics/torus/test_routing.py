"""DOR, wild-first, the optimiser, its bound, and the deadlock check."""

import random
from collections import Counter
from fractions import Fraction
from itertools import permutations

import pytest

from octoctl.fabrics.torus.bound import lp_bound
from octoctl.fabrics.torus.cubes import Cube, Ocs
from octoctl.fabrics.torus.deadlock import channels_needed, dependency_cycle
from octoctl.fabrics.torus.dor import Route, walk
from octoctl.fabrics.torus.geometry import Torus
from octoctl.fabrics.torus.optimise import optimise
from octoctl.fabrics.torus.problem import Problem
from octoctl.fabrics.torus.routes import Routing, plan_routes
from octoctl.fabrics.torus.wild_first import candidates, order_around

XYZ, ZXY = (0, 1, 2), (2, 0, 1)
REGULAR, TWISTED = Torus((4, 4, 8)), Torus((4, 4, 8), True)


@pytest.mark.parametrize(
    ("sides", "load"), [((2, 2, 4), 8), ((3, 3, 6), 45), ((4, 4, 4), 32), ((4, 4, 8), 128)]
)
def test_dor_load(sides, load):
    assert plan_routes(Torus(sides), Routing("dor")).load() == load


@pytest.mark.parametrize(
    ("torus", "best", "lexicographic"),
    [
        (Torus((2, 2, 4), True), 5, 9),
        (Torus((2, 4, 4), True), 11, 21),
        (Torus((3, 3, 6)), 42, 54),
        (Torus((3, 3, 6), True), 24, 38),
        (REGULAR, 128, 160),
        (TWISTED, 74, 108),
        (Torus((4, 8, 8), True), 184, 256),
    ],
)
def test_ties_matter(torus, best, lexicographic):
    assert optimise(Problem.of(torus, ZXY)).load == best
    moves = (max(torus.displacements(0, dst)) for dst in range(torus.chips))
    hops = Counter(hop for move in moves for hop in walk(move, XYZ))
    assert max(hops.values()) == lexicographic


def test_the_load_of_one_source_holds_for_all_and_equal_splitting_is_ideal():
    assert plan_routes(TWISTED, Routing("optimised")).load() == 74
    assert plan_routes(TWISTED, Routing("spray")).load() == Fraction(220, 3)
    assert lp_bound(Problem.of(TWISTED, ZXY)) == pytest.approx(220 / 3)


def test_a_wild_hop_passes_a_dead_link():
    torus = Torus((4, 4, 4))
    dead = Cube().links_through(Ocs(0, 0, 0), torus)
    y_plus, x_plus, y_minus = 2, 0, 3
    assert Route((y_plus, x_plus, y_minus), wild=1) in candidates(torus, XYZ, dead, 3, 0)


def test_the_last_dimension_cannot_be_passed():
    dead = Cube().links_through(Ocs(2, 0, 0), REGULAR)
    assert order_around(XYZ, dead) == ZXY
    # Only a route that ends in the dead links' column has to use them.
    pairs = [(src, dst) for src in range(128) for dst in range(0, 128, 16) if src != dst]
    stranded = [sum(not candidates(REGULAR, o, dead, *pair) for pair in pairs) for o in (XYZ, ZXY)]
    assert stranded == [272, 0]


def test_the_optimiser_reaches_the_bound_round_a_dead_ocs():
    torus = Torus((2, 2, 4))
    dead = Cube(2).links_through(Ocs(2, 0, 0), torus)
    # A cut across z is left with 7 links of its 8, and the LP is held to wild-first routes.
    bound = lp_bound(Problem.of(torus, ZXY, dead))
    assert 64 / 7 <= bound <= plan_routes(torus, Routing(), dead).load() < bound + 1


@pytest.mark.parametrize("policy", ["dor", "spray", "optimised"])
@pytest.mark.parametrize("seed", range(4))
def test_routes_arrive_and_avoid_dead_links(policy, seed):
    torus = Torus((2, 4, 4) if seed < 2 else (2, 2, 4), twisted=bool(seed % 2))
    cut = random.Random(seed).sample(range(6 * torus.chips), 1 + seed)
    dead = frozenset((*cut, *map(torus.opposite, cut)))
    healthy, routes = (plan_routes(torus, Routing(policy), each) for each in (frozenset(), dead))
    for src, dst in permutations(range(torus.chips), 2):
        assert len(routes.between(src, dst)) == len(healthy.between(src, dst))
        for route in routes.between(src, dst):
            links = torus.links(src, route.hops)
            assert torus.far_ends[links[-1]] == dst
            assert dead.isdisjoint(links)


def test_a_ring_deadlocks_on_one_channel_and_not_on_two():
    routes = plan_routes(Torus((2, 2, 8)), Routing("dor"))
    cycle = dependency_cycle(routes, channels=1)
    assert len(cycle) == 8
    for (link, _), (following, _) in zip(cycle, cycle[1:] + cycle[:1], strict=True):
        assert routes.torus.far_ends[link] == following // 6
    assert channels_needed(routes) == 2


def test_wild_first_routes_are_free_of_deadlock_on_three_channels():
    torus = Torus((2, 4, 4), True)
    routes = plan_routes(torus, Routing(), Cube(2).links_through(Ocs(2, 0, 0), torus))
    assert any(route.wild for route in routes.chosen.values())
    assert dependency_cycle(routes, channels=3) is None
