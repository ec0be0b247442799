"""The route manager and the pod manager, against a fake control plane."""

from octoctl.fabrics.torus.builder import Links, build_pod, build_torus
from octoctl.fabrics.torus.cubes import Cube
from octoctl.fabrics.torus.geometry import Torus
from octoctl.fabrics.torus.pod_manager import PodManager
from octoctl.fabrics.torus.route_manager import RouteManager
from octoctl.fabrics.torus.routes import Routing
from octoctl.model.outage import link_down
from octoctl.model.units import MS, US
from tests.octoctl.control.fake_plane import FakePlane

ROUTING, LINKS = Routing("optimised", None), Links(10**11, US)


class Job:
    """Its preflight ends at once, with the given errors the first time."""

    torus = Torus((2, 2, 2), False)

    def __init__(self, errors):
        self.errors, self.resumed = errors, 0

    def preflight(self, of, pairs, size, on_end):
        errors, self.errors = self.errors, {}
        on_end(errors)

    def resume(self):
        self.resumed += 1

    def vacate(self):
        return []


def pod_with(job):
    fabric = build_pod(Cube(2), 2, ROUTING, LINKS)
    manager = PodManager(fabric, switching_ps=MS, delay_ps=10 * US)
    plane = FakePlane(fabric, manager)
    manager.submit(job, 0)
    plane.run(5 * MS)
    return plane, manager


def states(manager):
    return [(change.state, change.cubes) for change in manager.report().changes]


def test_every_nic_gets_new_routes_after_a_cut_and_after_its_repair():
    fabric = build_torus(Torus((2, 2, 4), False), Cube(2), ROUTING, LINKS)
    manager = RouteManager(fabric, 10 * US)
    plane = FakePlane(fabric, manager)
    plane.schedule(link_down(fabric, "chip-0-0-0", "chip-0-0-1").timed(0, MS))
    plane.run(2 * MS)
    assert [(e.time_ps, e.dead_links) for e in plane.events] == [(10 * US, 1), (1010 * US, 0)]
    assert {nic.evs.load_routes.call_count for nic in plane.nics} == {2}
    assert [check.pairs_cut_off for _, check in manager.report().loads] == [0, 0, 0]


def test_a_job_moves_to_the_spare_cube_when_a_host_fails():
    plane, manager = pod_with(job := Job({}))
    plane.schedule(plane.fabric.host_down("cube0-host0").timed(5 * MS, None))
    plane.run(10 * MS)
    first = [("queued", ()), ("placed", (0,)), ("running", (0,))]
    assert states(manager) == [*first, ("evicted", (0,)), ("placed", (1,)), ("running", (1,))]
    assert job.resumed == 2
    assert [nic.evs.forget_peers.call_count for nic in plane.nics] == [1] * 8 + [0] * 8
    job_number, faults, since_ps = plane.tracker.charge_wait.call_args.args
    assert (job_number, list(faults), since_ps) == (0, [0], 5 * MS)


def test_a_cube_that_fails_preflight_is_set_aside():
    _, manager = pod_with(Job({(0, 1): "timed out"}))
    assert states(manager)[2:] == [("preflight_failed", (0,)), ("placed", (1,)), ("running", (1,))]
    assert manager.report().changes[2].cause == "nic0 to nic1: timed out"
