"""The optical controllers, against a fake control plane."""

import pytest

from octoctl.control.channel import Channel
from octoctl.control.plane import Round
from octoctl.fabrics.optical.bcube_builder import OcsBCube
from octoctl.fabrics.optical.bcube_controller import BCubeController, Strategy
from octoctl.fabrics.optical.hybrid_builder import Hybrid, circuit_wire
from octoctl.fabrics.optical.hybrid_controller import HybridController
from octoctl.fabrics.optical.hybrid_routes import CIRCUIT_EV
from octoctl.fabrics.optical.schedulers import SCHEDULERS
from octoctl.model.errors import InputError
from octoctl.model.units import MS, US
from tests.octoctl.control.fake_plane import FakePlane


def hybrid(**options):
    controller = HybridController(SCHEDULERS["solstice"], 20 * US, 0.1)
    return FakePlane(Hybrid(4, 0.1, 10**11, US).build(), controller, **options), controller


def test_a_hybrid_circuit_is_denied_until_it_has_been_aimed_at_the_peer():
    plane, controller = hybrid()
    plane.connect(Channel(0, 2, 1, 1))
    plane.plan_round(Round({(0, 2): 1 << 26}), lambda: None)
    plane.run(20 * US)
    assert plane.denylist.evs((0, 2)) == {CIRCUIT_EV}
    plane.run(30 * US)
    assert plane.denylist.evs((0, 2)) == set()
    assert circuit_wire(plane.fabric, 0).dst.node == "nic2"
    plane.nics[0].evs.restart_congestion_control.assert_called_once_with(2)
    assert controller.report().reconfigurations == 1


def test_steering_needs_a_transport_with_evs():
    with pytest.raises(InputError, match="use transport: mrc"):
        hybrid(has_evs=False)


def test_a_bcube_round_waits_for_its_circuits():
    cube = OcsBCube(1, 4, 4, 0.5)
    controller = BCubeController(cube, Strategy("real_time", 0.05, 0), 20 * US)
    plane, starts = FakePlane(cube.build(10**11, US), controller), []
    plane.forecast += [
        Round({(gpu, (gpu + step) % 4): 1 << 26 for gpu in range(4)}, domain)
        for step, domain in ((1, "tp"), (2, "pp"))
    ]
    for turn, round_ in enumerate(plane.forecast):
        plane.run(turn * MS)
        plane.plan_round(round_, lambda: starts.append(plane.now_ps))
    plane.run(2 * MS)
    assert starts == [0, MS + 20 * US]
    assert [each.reconfigured for each in controller.report().rounds] == [False, True]
