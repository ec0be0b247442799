"""Fabrics from files, their paths, and `octoplane topo`."""

import json
import shutil
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from octoctl.fabrics.clos.builder import Clos
from octoctl.fabrics.graph.builder import MAX_HOPS, Link, build_graph
from octoctl.model.errors import InputError
from octoctl.model.paths import MAX_PATHS_PER_PLANE
from octoplane.scenario.fabrics.graph import GraphSpec
from octoplane.views.plots.fabric_export import writer_for
from tests.support import octoplane, on, run, write

LAB = Path(__file__).parent / "two-leaves.clab.yml"


def read(path, **keys):
    return GraphSpec(kind="graph", file=path.name, **keys).build(path.parent)


def saved(graph, folder):
    path = folder / "graph.json"
    path.write_text(json.dumps(nx.node_link_data(graph, edges="edges")))
    return path


def routes(fabric, src, dst):
    paths = fabric.paths(src, dst)
    return [
        list(fabric.trace(src, plane, paths.usids(plane, path)))
        for plane, count in enumerate(paths.counts)
        for path in range(count)
    ]


def between(graph, src, dst, extra_hops=0):
    """A fabric with a NIC on two of the graph's nodes."""
    links = [
        Link(str(a), str(b), 10**9, delay) for a, b, delay in graph.edges(None, "delay", default=1)
    ]
    links += [Link("nic0", str(src), 10**9, 1), Link("nic1", str(dst), 10**9, 1)]
    positions = {str(src): (0, 0)}
    return build_graph(["nic0", "nic1"], list(map(str, graph)), links, positions, extra_hops)


@settings(max_examples=60)
@given(st.integers(0, 10_000), st.integers(0, 2), st.integers(0, 8), st.integers(0, 8))
def test_paths_are_those_that_networkx_finds(seed, extra_hops, src, dst):
    graph = nx.MultiGraph(nx.connected_watts_strogatz_graph(9, 4, 0.5, seed=seed))
    graph.add_edges_from(list(graph.edges())[:3])
    for number, edge in enumerate(graph.edges):
        graph.edges[edge]["delay"] = 1 + number * seed % 7
    fabric = between(graph, src, dst, extra_hops)
    there, back = routes(fabric, "nic0", "nic1"), routes(fabric, "nic1", "nic0")
    cutoff = nx.shortest_path_length(graph, src, dst) + extra_hops
    wanted = [[src]] if src == dst else nx.all_simple_paths(graph, src, dst, cutoff)
    found = [[int(wire.dst.node) for wire in route[:-1]] for route in there]
    assert sorted(found) == sorted(wanted)
    assert len(set(map(tuple, there))) == len(there)
    assert back == [[fabric.reverse(wire) for wire in reversed(route)] for route in there]
    delays = [sum(wire.delay_ps for wire in route) for route in there]
    assert delays[-1] == max(delays)


def test_too_many_paths_to_number_are_sampled_evenly():
    fabric = between(nx.MultiGraph([(n, n + 1) for n in range(4) for _ in range(16)]), 0, 4)
    paths = fabric.paths("nic0", "nic1")
    assert paths.counts == (MAX_PATHS_PER_PLANE,)
    found = {paths.usids(0, path) for path in range(MAX_PATHS_PER_PLANE)}
    assert len(found) == MAX_PATHS_PER_PLANE
    for hop in range(1, 5):
        uses = Counter(path[hop] for path in found)
        assert len(uses) == 16
        assert max(uses.values()) < 1.05 * min(uses.values())


def test_a_containerlab_file_is_read():
    fabric = read(LAB)
    assert fabric.nic_of == {"alpha": "nic0", "beta": "nic1"}
    assert fabric.switches == ["spine1", "spine2", "leaf1", "leaf2"]
    assert fabric.left_out == ["link 7 (host)", "node grafana"]
    speeds = [(wire.rate_bps, wire.delay_ps) for wire in fabric.ports("leaf1")]
    assert speeds == [(10**11, 10**6), (4 * 10**11, 1_500_000), (10**11, 10**6)]


def test_keys_are_read_in_any_case_and_keep_their_lines(tmp_path):
    shouted = LAB.read_text().upper().replace("GB/S", "G").replace("1.5", "1,5")
    (tmp_path / "lab.yml").write_text(shouted)
    assert read(tmp_path / "lab.yml").wires == read(LAB).wires
    (tmp_path / "lab.yml").write_text(shouted.replace("400G", "400"))
    with pytest.raises(InputError, match=":16: rate: 400 has no unit"):
        read(tmp_path / "lab.yml")
    graph = nx.Graph([("h1", "s", {"Rate": "25G"}), ("h2", "s")])
    assert read(saved(graph, tmp_path)).ports("nic0")[0].rate_bps == 25 * 10**9


@pytest.mark.parametrize("backend", on("virtual", "native"))
def test_a_lab_runs_through_a_fault_by_its_own_names(backend):
    result = run(
        backend=backend,
        fabric={"kind": "graph", "file": str(LAB)},
        workload=[write("1MiB", "Alpha", "beta")],
        faults=[
            {"at": "20us", "kind": "link_down", "link": ["leaf1", "spine2"]},
            {"kind": "loss", "link": ["alpha", "leaf1"], "rate": "1%"},
        ],
    )
    assert result["ok"]
    assert result["faults"][0]["lost_packets"] > 0
    assert result["graph"]["hosts"] == {"nic0": "alpha", "nic1": "beta"}


def test_extra_hops_survive_the_loss_of_the_only_shortest_path(tmp_path):
    fabric = {"kind": "graph", "file": str(saved(nx.petersen_graph(), tmp_path))}
    rest = {"workload": [write("64KiB", 0, 1)], "faults": [{"kind": "link_down", "link": [0, 1]}]}
    assert not run(fabric=fabric, **rest)["ok"]
    assert run(fabric={**fabric, "extra_hops": 3}, **rest)["ok"]


def test_the_longest_path_allowed_carries_packets(tmp_path):
    fabric = {"kind": "graph", "file": str(saved(nx.path_graph(MAX_HOPS + 1), tmp_path))}
    assert run(fabric=fabric, workload=[write("8KiB", 0, MAX_HOPS)])["ok"]
    with pytest.raises(InputError, match="could cross 201 links"):
        read(saved(nx.path_graph(MAX_HOPS + 2), tmp_path))


def test_hosts_are_found_by_pattern_role_or_name(tmp_path):
    graph = nx.star_graph(["tor", "h1", "h2", "a", "b"])
    assert list(read(saved(graph, tmp_path)).nic_of) == ["h1", "h2"]
    nx.set_node_attributes(graph, {"a": "Host", "b": "server", "tor": "\N{OCTOPUS}"}, "role")
    assert list(read(saved(graph, tmp_path)).nic_of) == ["a", "b"]
    assert list(read(saved(graph, tmp_path), hosts=["H*", "b"]).nic_of) == ["h1", "h2", "b"]
    grid = read(saved(nx.grid_2d_graph(2, 2), tmp_path))
    assert [grid.ports(nic)[0].dst.node for nic in grid.nics] == ["0-0", "0-1", "1-0", "1-1"]


def test_planes_line_up_whatever_the_order_of_links(tmp_path):
    graph = nx.Graph([("h1", "red"), ("h1", "blue"), ("h2", "blue"), ("h2", "red"), ("h3", "blue")])
    path = saved(graph, tmp_path)
    assert read(path).paths("h1", "h2").counts == (1, 1)
    assert read(path).paths("h1", "h3").counts == (1, 0)
    writes = [write("64KiB", "h1", "h2"), write("64KiB", "h1", "h3"), write("64KiB", "h3", "h2")]
    assert run(fabric={"kind": "graph", "file": str(path)}, workload=writes)["ok"]


@pytest.mark.parametrize("name", ["clos.json", "clos.clab.yml"])
def test_an_exported_clos_reads_back_the_same(tmp_path, name):
    clos = Clos(3, 2, 2, 2, 25_500_000_000, 1_234_567).build()
    (tmp_path / name).write_text(writer_for(name)(clos, "clos"))
    again = read(tmp_path / name)

    def shape(fabric):
        found = [
            [(w.name, w.rate_bps, w.delay_ps) for w in r] for r in routes(fabric, "nic0", "nic3")
        ]
        return sorted(found), dict(fabric.graph.nodes(data="plane")), len(fabric.wires)

    assert shape(again) == shape(clos)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"beta:eth1"', '"betta:eth1"', ":15: no node named betta; did you mean beta"),
        ('"leaf2:e1-1"', '"leaf1:e1-1"', ":15: leaf1:e1-1 is in two links"),
        ('"leaf2:e1-1"', '"alpha:eth2"', ":15: beta and alpha are both hosts"),
        ('"leaf2:e1-1"', '"beta:eth2"', ":15: a link joins beta to itself"),
        ('"beta:eth1", ', "", ":15: a link needs two endpoints"),
        ("400Gb/s", "400", ":16: rate: 400 has no unit"),
        ("delay", "Rate", ":16: rate is given twice, ignoring case"),
        ("grafana", "Alpha", ":12: two nodes are named alpha"),
        ("leaf2:e1-1", "grafana:e1", "both hosts"),
        ("veth", "vet", ":20: unknown link type vet; did you mean veth"),
        ("beta", "nic7", "nic7 would be taken for another NIC"),
        ("topology", "topo", "expected node-link JSON"),
    ],
)
def test_mistakes_in_a_lab_are_named(tmp_path, old, new, message):
    (tmp_path / "lab.yml").write_text(LAB.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read(tmp_path / "lab.yml")


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.DiGraph([(0, 1)]), "to_undirected"),
        (nx.Graph([(0, 1), (2, 3)]), "no path of switches joins nic0 and nic2"),
        (nx.Graph([("h1", "s"), ("h2", "s"), ("a", "b")]), "no host can reach a"),
        (nx.Graph([("h1", "s")]), "at least two hosts"),
        (nx.empty_graph(3), "edges is missing, empty"),
        (nx.star_graph(2048), "2,049 switches, and the limit"),
        (nx.star_graph(511), "more than 511 ports"),
    ],
)
def test_unusable_graphs_are_refused(tmp_path, graph, message):
    with pytest.raises(InputError, match=message):
        read(saved(graph, tmp_path))


def test_topo_draws_and_exports(tmp_path):
    outs = [f"--out={name}" for name in ("a.svg", "a.json", "a.graphml", "a.dot")]
    done = octoplane("topo", "rail/moe-pxn", *outs, cwd=tmp_path)
    assert "16 NICs, 25 switches, 72 links" in done.stdout
    picture = ElementTree.parse(tmp_path / "a.svg")
    assert len(picture.findall(".//{*}circle")) == 16
    assert "r3-leaf-0" in {text.text for text in picture.iterfind(".//{*}text")}
    graph = nx.node_link_graph(json.loads((tmp_path / "a.json").read_text()), edges="edges")
    assert nx.is_isomorphic(graph, nx.read_graphml(tmp_path / "a.graphml"))
    assert graph.number_of_edges() == (tmp_path / "a.dot").read_text().count(" -- ") == 72


def test_topo_replaces_no_file_unasked(tmp_path):
    shutil.copy(LAB, tmp_path)
    (tmp_path / "two-leaves.svg").write_text("mine")
    assert "add --force" in octoplane("topo", LAB.name, cwd=tmp_path).stderr
    assert (tmp_path / "two-leaves.svg").read_text() == "mine"
    over_source = octoplane("topo", LAB.name, "--out", LAB.name, "--force", cwd=tmp_path)
    assert "is the source" in over_source.stderr
    assert "not written by Octoplane" in octoplane("topo", LAB.name, "--force", cwd=tmp_path).stderr
    (tmp_path / "two-leaves.svg").unlink()
    assert octoplane("topo", "write", "--out", "two-leaves.svg", cwd=tmp_path).returncode == 0
    assert "alpha = nic0" in octoplane("topo", LAB.name, "--force", cwd=tmp_path).stdout
    assert (tmp_path / "two-leaves.svg").read_text().startswith("<svg")
