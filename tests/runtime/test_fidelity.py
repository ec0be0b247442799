import pytest

from octoctl.model.units import US
from octoplane.backends.base import HostReport
from octoplane.runtime.fidelity import judge


def test_small_lateness_is_trusted():
    assert judge(HostReport(0, 4 * US, US // 20), 10_000, 10 * US).ok


@pytest.mark.parametrize(
    "report", [HostReport(drops=1), HostReport(worst_late_ps=6 * US), HostReport(mean_late_ps=US)]
)
def test_drops_or_lateness_are_not_and_a_slower_clock_is_named(report):
    verdict = judge(report, 10_000, 10 * US)
    assert not verdict.ok
    assert verdict.suggested_slowdown >= 20_000
