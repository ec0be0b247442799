"""Where nodes are drawn."""

from octoctl.fabrics.clos.builder import Clos
from octoctl.model.layout import layout, plane_layouts


def clos(planes=2):
    return Clos(planes, t0=2, t1=2, nics_per_t0=2, link_rate_bps=1, link_delay_ps=1).build()


def test_a_clos_is_drawn_in_tiers_with_its_planes_side_by_side():
    at = layout(clos())
    assert len(set(at.values())) == 12
    assert [at[node][1] for node in ("nic3", "p1-t0-0", "p0-t1-1")] == [0, 0.5, 1]
    assert 0 < at["p0-t0-1"][0] < 0.5 < at["p1-t0-0"][0] < 1


def test_each_plane_has_a_picture_with_the_nics_in_it():
    pictures = plane_layouts(clos())
    assert list(pictures) == [0, 1]
    assert pictures[1]["p1-t0-0"] == (0.25, 0.5)
    assert pictures[1]["nic0"] == (0.125, 0)
    assert "p0-t0-0" not in pictures[1]


def test_planes_that_are_joined_have_no_pictures_of_their_own():
    fabric = clos()
    fabric.add_link("p0-t1-0", "p1-t1-0", usids=(1, 2), rate_bps=1, delay_ps=1)
    assert plane_layouts(fabric) == {}


def test_given_positions_hold_and_other_nodes_stand_beside_their_neighbours():
    fabric = clos(planes=1)
    corners = {"p0-t0-0": (0, 0), "p0-t0-1": (30, 0), "p0-t1-0": (0, 9), "p0-t1-1": (30, 9)}
    for node, position in corners.items():
        fabric.graph.nodes[node]["position"] = position
    at = layout(fabric)
    assert len(set(at.values())) == 8
    assert all(0 <= value <= 1 for point in at.values() for value in point)
    assert at["p0-t0-0"][0] == at["p0-t1-0"][0] < at["p0-t1-1"][0]
    assert max(at["nic0"][0], at["nic1"][0]) < 0.5 < min(at["nic2"][0], at["nic3"][0])
