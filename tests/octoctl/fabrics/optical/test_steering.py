import itertools
import math
import random

import pytest

from octoctl.fabrics.optical.steering import DOMAINS, Operation, Steering

EXAMPLE = [
    Operation(*row)
    for row in [("tp", 18, 0), ("pp", 0.5, 0), ("tp", 18, 2), ("pp", 0.5, 0), ("dp", 9, 1)]
]


def test_one_shot_splits_by_square_roots_and_beats_equal_and_proportional():
    steering = Steering(1, 0)
    time, [(_, shares)] = steering.one_shot(EXAMPLE)
    assert shares == pytest.approx({"tp": 0.6, "pp": 0.1, "dp": 0.3})
    assert time == pytest.approx(100)
    for other in (dict.fromkeys(DOMAINS, 1 / 3), {"tp": 36 / 46, "pp": 1 / 46, "dp": 9 / 46}):
        assert steering.fixed(EXAMPLE, other).time == pytest.approx(3 * 46)


@pytest.mark.parametrize(
    ("reconfig", "planned", "starts", "real_time"),
    [
        (0, 46, [1, 2, 3, 4, 5], [46, 460 / 9, 230 / 3]),
        (1, 48, [1, 2, 3, 4, 5], [48, 478 / 9, 236 / 3]),
        (5, 62, [1, 5], [63, 613 / 9, 84]),
        (20, 77, [1, 5], [123, 89, 99]),
        (100, 100, [1], [443, 169, 110]),
    ],
)
def test_the_worked_example(reconfig, planned, starts, real_time):
    steering = Steering(1, reconfig)
    plan = steering.pre_planned(EXAMPLE)
    assert plan.time == pytest.approx(planned)
    assert [segment.start + 1 for segment in plan.segments] == starts
    times = [steering.real_time(EXAMPLE, share).time for share in (0, 0.05, 0.2)]
    assert times == pytest.approx(real_time)


def test_a_high_threshold_stops_real_time_switching():
    assert len(Steering(1, 0).real_time(EXAMPLE, 0.2, threshold=31).segments) == 1
    assert len(Steering(1, 0).real_time(EXAMPLE, 0.2, threshold=29).segments) == 2


def test_pre_planned_equals_exhaustive_search():
    def alone(part):
        return sum(math.sqrt(sum(op.volume for op in part if op.domain == d)) for d in DOMAINS) ** 2

    rng = random.Random(1)
    for _ in range(300):
        count, reconfig = rng.randint(1, 7), rng.choice([0, 1, 5, 30])
        operations = [
            Operation(rng.choice(DOMAINS), rng.uniform(0.1, 20), rng.uniform(0, 6))
            for _ in range(count)
        ]
        best = min(
            sum(alone(operations[a:b]) for a, b in itertools.pairwise([0, *cuts, count]))
            + sum(max(0, reconfig - operations[cut].gap) for cut in cuts)
            for size in range(count)
            for cuts in itertools.combinations(range(1, count), size)
        )
        assert Steering(1, reconfig).pre_planned(operations).time == pytest.approx(best)


def test_what_a_cap_refuses_goes_to_the_other_domains():
    steering = Steering(1, 0, caps={"tp": 0.5})
    shares = steering.one_shot(EXAMPLE).segments[0].shares
    assert shares == pytest.approx({"tp": 0.5, "pp": 0.125, "dp": 0.375})
    assert steering.pre_planned(EXAMPLE).time == pytest.approx(36 / 0.5 + 10)
