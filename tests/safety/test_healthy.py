"""No transfer fails on a fabric with no fault. `make chaos` draws a thousand of them."""

import pytest

from benchmarks.healthy import FAMILIES, WORKLOADS, check, random_scenario

SEEDS = range(2 * len(FAMILIES) * len(WORKLOADS))


@pytest.mark.parametrize("seed", SEEDS)
def test_every_transfer_completes_and_lossless_roce_never_times_out(seed):
    verified, wrongs = check(seed)
    assert wrongs == []
    assert verified > 0


def test_the_seeds_cover_every_family_workload_and_transport(tmp_path):
    scenarios = [random_scenario(seed, tmp_path) for seed in SEEDS]
    drawn = {
        (each["fabric"]["kind"], each["workload"][0]["kind"], each["transport"]["kind"])
        for each in scenarios
    }
    # Five families take either transport, two take MRC only, and a pod runs one kind of job.
    assert len(drawn) == (5 * 2 + 2) * len(WORKLOADS) + 1
