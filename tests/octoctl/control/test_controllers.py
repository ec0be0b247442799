"""Clustermapper, convergence and the denylist, against a fake control plane."""

from collections import Counter
from functools import partial

from octoctl.control.channel import Channel
from octoctl.control.clustermapper.controller import Cleared, Clustermapper, Diagnosed, Diagnosis
from octoctl.control.convergence import Converged, Convergence
from octoctl.control.denylist import Owner
from octoctl.fabrics.clos.builder import Clos
from octoctl.model.outage import link_down
from octoctl.model.paths import ev_value
from octoctl.model.units import MS, US
from tests.octoctl.control.fake_plane import FakePlane

LINK = ("p0-t0-0", "p0-t1-1")
THROUGH_LINK = ev_value(0, 1)


def clos():
    return Clos(1, 2, 2, 2, 10**11, US).build()


def loop_losses(plane, nic):
    """Two rounds, in which every loop across a dead wire loses both its probes."""
    paths = plane.fabric.paths(nic, nic)
    return 2, Counter(
        {
            ev_value(0, path): 2
            for path in range(paths.counts[0])
            if plane.dead_wires() & set(plane.fabric.trace(nic, 0, paths.usids(0, path)))
        }
    )


def test_clustermapper_denies_a_link_from_its_diagnosis_until_it_is_cleared():
    mapper = Clustermapper(deny=True)
    plane = FakePlane(clos(), mapper)
    for name, nic in zip(plane.fabric.nics, plane.nics, strict=True):
        nic.evs.start_loop_probes.assert_called_once()
        nic.evs.take_loop_losses.side_effect = partial(loop_losses, plane, name)
    plane.connect(Channel(0, 2, 1, 1))
    plane.schedule(link_down(plane.fabric, *LINK).timed(0, 100 * US))
    plane.run(99 * US)
    assert plane.denylist.evs((0, 2)) == {THROUGH_LINK}
    plane.run(MS)
    found, cleared = plane.events
    assert (found, cleared) == (Diagnosed(found.time_ps, LINK, 1), Cleared(cleared.time_ps, LINK))
    assert mapper.report().diagnoses == (Diagnosis(LINK, found.time_ps, cleared.time_ps, 1),)
    assert plane.denylist.evs((0, 2)) == set()


def test_routing_converges_a_set_time_after_a_cut_and_after_its_repair():
    plane = FakePlane(clos(), Convergence(MS), has_evs=False)
    plane.schedule(link_down(plane.fabric, *LINK).timed(0, 3 * MS))
    plane.run(10 * MS)
    routes = plane.events[0].routes
    assert routes > 0
    assert plane.events == [Converged(MS, 0, routes), Converged(4 * MS, 0, routes)]
    assert {(MS, "p0-t0-0"), (4 * MS, "p0-t0-0")} <= set(plane.writes)


def test_routing_does_not_notice_a_cut_that_is_shorter_than_its_delay():
    plane = FakePlane(clos(), Convergence(MS), has_evs=False)
    plane.schedule(link_down(plane.fabric, *LINK).timed(0, 999 * US))
    plane.run(10 * MS)
    assert plane.events == plane.writes == []


def test_an_ev_is_allowed_again_only_when_no_owner_denies_it():
    plane = FakePlane(clos())
    for denied in (True, False):
        for owner in (Owner.USER, Owner.CLUSTERMAPPER):
            plane.denylist.set_ev(owner, (0, 2), THROUGH_LINK, denied=denied)
    told = [call.args for call in plane.nics[0].evs.set_denylists.call_args_list]
    assert told == [({2: {THROUGH_LINK}},), ({2: set()},)]
