"""Built rail fabrics: their cables, their paths, and packets through them."""

import pickle
from collections import Counter
from fractions import Fraction
from itertools import permutations

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from octoctl.fabrics.rail.builder import Rail
from octoctl.fabrics.rail.sizing import RailTree
from octoctl.model.errors import InputError
from octoplane.scenario.plan import make_plan, open_scenario
from tests.support import on, run, write

SMALL = {"kind": "rail", "nodes": 4, "rails": 2, "radix": 8}


def build(tree):
    return Rail(tree, 400 * 10**9, 10**6, 3600 * 10**9).build()


def planned(**keys):
    scenario = open_scenario({"fabric": {"kind": "rail", **keys}})
    return make_plan(scenario, needs_workload=False).lab_config.fabric


def routes(fabric, src, dst):
    paths = pickle.loads(pickle.dumps(fabric.router)).paths(src, dst)
    return [
        [wire.dst.node for wire in fabric.trace(f"nic{src}", plane, paths.usids(plane, path))]
        for plane, count in enumerate(paths.counts)
        for path in range(count)
    ]


@settings(max_examples=120)
@given(
    st.integers(1, 40),
    st.integers(1, 4),
    st.sampled_from([4, 6, 8, 12]),
    st.sampled_from([1, 1.5, 2]),
    st.sampled_from([("rail", False), ("rail", True), ("node", False)]),
    st.data(),
)
def test_any_size_fits_its_radix_and_joins_every_pair(nodes, rails, radix, ratio, kind, data):
    try:
        tree = RailTree(nodes, rails, radix, ratio, *kind)
    except InputError:
        assume(False)
    fabric = build(tree)
    layers = dict(fabric.graph.nodes(data="layer"))
    counts = Counter(layers.values())
    assert [counts[layer] for layer in ("leaf", "spine", "core")] == [
        tree.leaves, tree.spines, tree.cores,
    ]  # fmt: skip
    assert len(fabric.wires) == 2 * Rail(tree, 1, 1, 1).links
    for switch in fabric.switches:
        ports = fabric.ports(switch)
        assert len({wire.dst.usid for wire in ports}) == len(ports)
        assert len(ports) <= radix or layers[switch] == "nvswitch"
    src, dst = (data.draw(st.integers(0, tree.gpus - 1)) for _ in range(2))
    found = routes(fabric, src, dst)
    assert {route[-1] for route in found} == {f"nic{dst}"}
    for route in found if src != dst else ():
        crossed = [layers[node] for node in route if layers[node] in ("leaf", "spine", "core")]
        assert len(crossed) in (0, 1, 3, 5)
        assert ("spine" in crossed) == tree.uses_spines(src, dst)


def test_paths_cross_one_three_or_five_switches():
    fabric = build(RailTree(16, rails=4, radix=8))

    def switches(dst):
        return {len(route) - 1 for route in routes(fabric, 0, dst)}

    assert routes(fabric, 0, 1) == [["nvswitch-0", "nic1"]]
    assert routes(fabric, 0, 4) == [["r0-leaf-0", "nic4"]]
    assert (switches(16), switches(5)) == ({3}, {5})


def test_pxn_changes_rail_inside_the_node():
    assert routes(planned(pxn=True), 0, 11) == [
        ["gpu-0", "nvswitch-0", "gpu-3", "r3-leaf-0", "gpu-11", "nic11"]
    ]


@pytest.mark.parametrize(
    ("keys", "share", "nodes_hit"),
    [({}, Fraction(7, 8), 32), ({"pxn": True}, 0, 32), ({"wiring": "node"}, Fraction(4, 7), 4)],
)
def test_routes_of_a_whole_unit_bear_out_the_shares(keys, share, nodes_hit):
    fabric = planned(nodes=32, **keys)
    on_spines = []
    for src, dst in permutations(fabric.nics[:64], 2):
        (path,) = fabric.longest_paths(src, dst)
        if path[0].src.port == 0:
            on_spines.append(any(wire.dst.node.startswith("spine") for wire in path))
    assert Fraction(sum(on_spines), len(on_spines)) == share
    fault = {"kind": "blackhole", "switch": fabric.switches[0]}
    result = run(
        fabric={"kind": "rail", "nodes": 32, **keys}, workload=[write(1, 0, 1)], faults=[fault]
    )
    assert result["rail"]["nodes_hit"] == [nodes_hit]


def test_a_gb200_rack_is_one_nvlink_domain_with_a_leaf_for_each_rail():
    fabric = planned(preset="GB200 NVL72", nodes=36)
    assert routes(fabric, 0, 71) == [["nvswitch-0", "nic71"]]
    assert {route[0] for route in routes(fabric, 72, 0)} == {"r0-leaf-1"}
    assert sum(fabric.is_nic(wire.dst.node) for wire in fabric.ports("r3-leaf-1")) == 18


@pytest.mark.parametrize("pxn", [False, True])
def test_healthy_writes_fill_their_links_and_are_told_apart(pxn):
    writes = [write("4MiB", 0, 1), write("2MiB", 2, 4), write("3MiB", 6, 3)]
    result = run(fabric={**SMALL, "pxn": pxn}, workload=writes)
    assert result["ok"]
    assert result["counters"]["retransmits"] == 0
    inside, local, across = (flow["goodput_gbps"] for flow in result["flows"])
    assert 3000 < inside < 3600
    assert 330 < min(local, across) <= max(local, across) < 400
    rail = result["rail"]
    names = ("nvlink", "rail_local", "cross_rail", "pxn", "spine")
    assert [rail[f"{name}_bytes"] >> 20 for name in names] == [4, 2, 3, 3 * pxn, 3 * (not pxn)]
    wires = rail["wire_bytes"]
    assert rail["spine_bytes"] <= wires["spine"] <= 1.06 * rail["spine_bytes"]
    assert 1 < wires["nvswitch"] / (rail["nvlink_bytes"] + rail["pxn_bytes"]) < 1.06


@pytest.mark.parametrize("backend", on("virtual", "native", "bmv2"))
def test_traffic_outlives_a_dead_spine(backend):
    # PXN leaves only another unit to reach through the spines. Its path has eight uSIDs.
    fabric = {"kind": "rail", "nodes": 3, "rails": 2, "radix": 4, "pxn": True}
    result = run(
        backend=backend,
        fabric={**fabric, "link_rate": "100Gb/s", "nvlink_rate": "200Gb/s"},
        workload=[write("1MiB", 0, 5), write("256KiB", 2, 3)],
        faults=[{"at": "10us", "kind": "blackhole", "switch": "spine-0"}],
    )
    assert [flow["verified"] for flow in result["flows"]] == [True, True]
    assert result["faults"][0]["lost_packets"] > 0
    assert result["rail"]["nodes_hit"] == [0]


def test_a_leaf_that_stays_dead_fails_its_own_rail_only():
    result = run(
        fabric=SMALL,
        workload=[write("64KiB", 0, 2), write("64KiB", 1, 3)],
        faults=[{"kind": "blackhole", "switch": "r0-leaf-0"}],
    )
    assert [flow["verified"] for flow in result["flows"]] == [False, True]
    assert result["rail"]["rail_local_bytes"] == 64 << 10


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"preset": "gb200"}, "did you mean gb200-nvl72"),
        ({"preset": "gb200-nvl72", "radix": 32}, "radix of at least 36"),
        ({"wiring": "node", "pxn": True}, "pxn needs rails"),
        ({"wiring": "node", "radix": 8}, "radix of at least 16"),
        ({"oversubscription": "1:2"}, "must be from 1 to 32"),
        ({"rails": 0}, "rails must be from 1"),
        ({"nodes": 100_000, "radix": 256}, "links, and the limit is"),
    ],
)
def test_bad_fabrics_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        planned(**keys)
