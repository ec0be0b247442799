from ipaddress import IPv6Address

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from octoctl.fabrics.clos.builder import Clos
from octoctl.model.errors import InputError
from octoctl.routing.usid import Role, containers, usid


def clos(planes=8, t0=2, t1=2, nics_per_t0=2):
    return Clos(planes, t0, t1, nics_per_t0, 100 * 10**9, 1_000_000)


def test_default_fabric_has_32_switches_and_the_designed_round_trips():
    fabric = clos().build()
    assert (len(fabric.switches), len(fabric.nics), fabric.graph.number_of_edges()) == (32, 4, 64)
    assert fabric.round_trip_ps("nic0", "nic2", 4238) == pytest.approx(9.42e6, rel=0.001)
    assert fabric.round_trip_ps("nic0", "nic1", 4238) == pytest.approx(4.71e6, rel=0.001)


def test_a_path_reads_in_hex():
    usids = clos().router.paths(0, 3).usids(plane=3, path=1)
    assert str(IPv6Address(containers(usids)[0])) == "fcbb:bb00:a300:c301:a301:e301::"


def test_usids_fit_eight_planes_of_512_port_switches():
    values = {usid(role, plane, n) for role in Role for plane in range(8) for n in range(512)}
    assert len(values) == 3 * 8 * 512
    assert 0 < min(values) < max(values) <= 0xFFFF


def test_paths_of_the_full_size_fabric_need_no_graph():
    paths = clos(t0=512, t1=256, nics_per_t0=256).router.paths(0, 131_071)
    assert sum(paths.counts) == 2048
    assert paths.usids(7, 255) == (0xA700, 0xC7FF, 0xB7FF, 0xE7FF)


@settings(max_examples=25)
@given(st.integers(1, 3), st.integers(2, 4), st.integers(1, 4), st.integers(1, 3), st.data())
def test_evs_name_exactly_the_shortest_paths(planes, t0, t1, nics_per_t0, data):
    fabric = clos(planes, t0, t1, nics_per_t0).build()
    src, dst = data.draw(st.permutations(fabric.nics))[:2]
    paths = fabric.paths(src, dst)
    traced = [
        (src, *(wire.dst.node for wire in fabric.trace(src, plane, paths.usids(plane, path))))
        for plane, count in enumerate(paths.counts)
        for path in range(count)
    ]
    graph = nx.Graph(fabric.graph.subgraph([*fabric.switches, src, dst]))
    assert sorted(traced) == sorted(map(tuple, nx.all_shortest_paths(graph, src, dst)))


def test_a_switch_with_too_many_ports_is_refused():
    with pytest.raises(InputError, match="p0-t0-0 would have more than 511 ports"):
        clos(planes=1, t1=256, nics_per_t0=256).build()
