from unittest.mock import Mock, call

from octoctl.fabrics.clos.builder import Clos
from octoctl.model import outage
from octoctl.model.timeline import Timeline

FABRIC = Clos(2, 2, 2, 1, 10**11, 10**6).build()


def test_carrier_returns_only_when_the_last_overlapping_outage_ends():
    target = Mock()
    timeline = Timeline(FABRIC, target)
    link = timeline.begin(outage.link_down(FABRIC, "nic0", "p1-t0-0"))
    reboot = timeline.begin(outage.switch_reboot(FABRIC, "p1-t0-0"))
    timeline.end(link)
    assert target.set_carrier.mock_calls == [call("nic0", 1, False)]
    timeline.end(reboot)
    assert target.mock_calls[-3:] == [
        call.await_switch("p1-t0-0"),
        call.restore(reboot),
        call.set_carrier("nic0", 1, True),
    ]


def test_silent_faults_and_far_links_signal_no_carrier():
    target = Mock()
    timeline = Timeline(FABRIC, target)
    timeline.begin(outage.blackhole(FABRIC, "p0-t0-0"))
    timeline.begin(outage.loss(FABRIC, None, 1.0))
    timeline.begin(outage.link_down(FABRIC, "p0-t0-0", "p0-t1-0"))
    timeline.begin(outage.link_down(FABRIC, "nic0", "p0-t0-0", one_way=True))
    assert target.impair.call_count == 4
    target.set_carrier.assert_not_called()
