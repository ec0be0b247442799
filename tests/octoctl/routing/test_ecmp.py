from collections import Counter
from itertools import permutations

import pytest

from octoctl.fabrics.fat_tree.builder import FatTree
from octoctl.model.errors import InputError
from octoctl.model.units import US
from octoctl.routing.ecmp import EcmpTables, Routes
from octoplane.transports.roce.frames import WRITE_MIDDLE
from tests.dataplane.switch.bench import Bench
from tests.dataplane.switch.corpus import roce_framer
from tests.support import run, write


def tree(k=4, planes=1):
    return FatTree(planes, k, k, k // 2, 10**11, US).build()


def test_a_fat_tree_has_the_textbook_counts():
    fabric = tree(6)
    assert (len(fabric.nics), len(fabric.switches)) == (54, 45)
    assert {len(fabric.ports(switch)) for switch in fabric.switches} == {6}
    assert [fabric.paths("nic0", f"nic{n}").counts for n in (1, 3, 9)] == [(1,), (3,), (9,)]


def test_every_usid_path_of_a_fat_tree_is_distinct_and_arrives():
    fabric = tree(planes=2)
    for src, dst in [*permutations(fabric.nics, 2), ("nic5", "nic5")]:
        paths = fabric.paths(src, dst)
        traced = {tuple(fabric.trace(src, 1, paths.usids(1, n))) for n in range(paths.counts[1])}
        assert len(traced) == paths.counts[1]
        assert {wires[-1].dst.node for wires in traced} == {dst}


def test_routes_avoid_a_t1_that_has_lost_its_way_down():
    fabric = tree()
    (wire,) = fabric.wires_between("p0-t1-0", "p0-t0-1")
    tables = EcmpTables(fabric, "p0-t0-0")
    tables.update(Routes(fabric))
    assert Routes(fabric).groups("p0-t0-0")[:5] == [(0,), (1,), (2, 3), (2, 3), (2, 3)]
    cut = Routes(fabric, {wire.index})
    assert cut.groups("p0-t0-0")[:5] == [(0,), (1,), (3,), (3,), (2, 3)]
    assert [len(entries) for entries in tables.update(cut)] == [1, 2]
    assert tables.update(cut) == ([], [])


def test_the_hash_keeps_a_flow_on_one_port_and_spreads_flows_evenly():
    def ports(source_ports):
        sent = [roce_framer(2, port).data(WRITE_MIDDLE, 0, False, b"") for port in source_ports]
        return Counter(port for frame in sent for port, _ in bench.send([(4, frame)]))

    bench = Bench()
    assert list(ports([0xC000] * 20).values()) == [20]
    spread = ports(range(0xC000, 0xC000 + 900))
    assert spread.keys() == {0, 1, 2}
    assert all(250 < count < 350 for count in spread.values())


@pytest.mark.parametrize("t2", range(4))
def test_tiers_hash_independently_so_every_t2_carries_traffic(t2):
    result = run(
        fabric="fat_tree",
        transport={"kind": "roce", "qps": 64, "converge": "10us"},
        workload=[write("256KiB", dst="nic15")],
        faults=[{"kind": "blackhole", "switch": f"p0-t2-{t2}"}],
    )
    assert result["ok"]
    assert 6 <= result["faults"][0]["lost_packets"] <= 28


def test_mrc_runs_on_a_fat_tree():
    result = run(fabric="fat_tree", workload=[write("1MiB", dst="nic15")])
    assert result["ok"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"fabric": {"kind": "fat_tree", "k": 5}}, "k must be even"),
        ({"fabric": {"kind": "fat_tree", "pods": 5}}, "pods must be from 1 to 4"),
        ({"fabric": {"kind": "fat_tree", "k": 100}}, "links"),
        ({"transport": {"kind": "roce", "qps": 0}}, "qps"),
        ({"transport": {"kind": "roce", "cc": "nscc"}}, "dcqcn or none"),
        ({"transport": {"kind": "roce", "queue": 10}}, "pfc: false"),
        ({"transport": {"kind": "roce", "timeout": "1us"}}, "exceed the round trip"),
        ({"transport": {"kind": "roce", "ecn_min": 9, "ecn_max": 9}}, "below ecn_max"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(keys, message):
    with pytest.raises(InputError, match=message):
        run(workload=[write("1KiB")], **keys)
