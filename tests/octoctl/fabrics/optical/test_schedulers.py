import numpy as np
import pytest

from octoctl.fabrics.optical import matching
from octoctl.fabrics.optical.schedule import Switching, largest_line, stuff
from octoctl.fabrics.optical.schedulers import SCHEDULERS, bvn, eclipse, solstice

EXAMPLE = np.array([np.roll([0, 8, 4, 1], sender) for sender in range(4)])


def matrices(count=40):
    rng = np.random.default_rng(7)
    for _ in range(count):
        size = rng.integers(2, 8)
        demand = rng.integers(0, rng.choice([4, 100, 10**9]), (size, size))
        demand *= rng.random((size, size)) < rng.choice([0.2, 0.6, 1])
        np.fill_diagonal(demand, 0)
        yield demand, int(rng.choice([0, 1, 30, 10**7]))


def test_the_worked_example():
    circuits, hybrid = Switching(1), Switching(1, 0.1)
    assert circuits.bound(EXAMPLE) == 16
    assert hybrid.packet_time(EXAMPLE) == 130
    for schedule, durations, finish in (
        (bvn(EXAMPLE, circuits), [8, 4, 1], 16),
        (solstice(EXAMPLE, hybrid), [8, 4], 14),
    ):
        assert [slot.duration for slot in schedule.slots] == durations
        assert schedule.finish == finish
    served = [eclipse(EXAMPLE, circuits, window).served for window in (9, 12, 14, 16)]
    assert served == [32, 40, 48, 52]


@pytest.mark.parametrize("share", [0, 0.1])
@pytest.mark.parametrize("name", SCHEDULERS)
def test_schedules_are_matchings_that_serve_their_claim_and_respect_the_bound(name, share):
    for demand, dark in matrices():
        switching = Switching(dark, share)
        schedule = SCHEDULERS[name](demand, switching)
        carried = np.zeros_like(demand)
        for slot in schedule.slots:
            senders, receivers = zip(*slot.circuits, strict=True)
            assert len(set(senders)) == len(set(receivers)) == len(slot.circuits)
            assert 0 < min(slot.served) <= max(slot.served) <= slot.duration
            carried[senders, receivers] += slot.served
        assert (carried + schedule.leftover == demand).all()
        assert schedule.leftover.min() >= 0
        assert largest_line(schedule.leftover) <= share * schedule.finish + 1e-6
        assert schedule.finish >= switching.bound(demand)


def test_bvn_lasts_the_largest_line_in_few_enough_slots():
    for demand, dark in matrices():
        size, busiest, stuffed = len(demand), largest_line(demand), stuff(demand)
        assert {*stuffed.sum(axis=0), *stuffed.sum(axis=1)} == {busiest}
        assert (stuffed >= demand).all()
        schedule = bvn(demand, Switching(dark))
        assert len(schedule.slots) <= size * size - 2 * size + 2
        assert schedule.finish == busiest + dark * len(schedule.slots)


def test_eclipse_prunes_no_better_duration_and_keeps_to_its_window():
    for demand, dark in matrices():
        if demand.any():
            caps = np.unique(demand[demand > 0]).tolist()
            best = max((matching.heaviest(demand, cap)[1] / (cap + dark), cap) for cap in caps)
            assert matching.most_efficient_cap(demand, dark) == best[1]
        window = largest_line(demand) // 2
        assert eclipse(demand, Switching(dark), window).circuit_time <= window
