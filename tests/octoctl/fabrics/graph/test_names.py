"""Which nodes of a file are hosts, and the names by which faults find nodes and links."""

import networkx as nx
import pytest
import yaml

from octoctl.model import outage
from octoctl.model.errors import InputError
from octoctl.model.link_names import link_names, wires_named
from octoplane import Lab
from octoplane.scenario.plan import make_plan, open_scenario
from tests.octoctl.fabrics.graph.test_graph import LAB, read, saved
from tests.support import events_of, run, write

TWO_PLANES = [("leaf00", "spine0"), ("leaf01", "spine0"), ("leaf10", "spine1")]
TWO_PLANES += [("leaf11", "spine1")]


def lab_file(folder, links, nodes=(), **sections):
    """Nodes are `linux` unless told otherwise. Interfaces count from eth1 on each."""
    used = dict.fromkeys((node for link in links for node in link), 0)

    def end(node):
        used[node] += 1
        return f"{node}:eth{used[node]}"

    topology = {
        "defaults": {"kind": "linux"},
        "nodes": {node: dict(nodes).get(node) for node in used},
        "links": [{"endpoints": [end(a), end(b)]} for a, b in links],
    }
    path = folder / "lab.clab.yml"
    path.write_text(yaml.safe_dump({"topology": topology | sections}, sort_keys=False))
    return path


def two_planes(folder, a, b, nodes=(), **sections):
    links = [(a, "leaf00"), (a, "leaf10"), (b, "leaf01"), (b, "leaf11"), *TWO_PLANES]
    return read(lab_file(folder, links, nodes, **sections))


@pytest.mark.parametrize(
    "hosts",
    [
        ("blue-host1", "blue-host2"),
        ("h1", "red_Host_2"),
        ("hostA", "host-b"),
        ("client", "server"),
        ("rack1-gpu3", "leaf01-srv2"),
        ("bluehost1", "dc1.h2"),
        ("worker-0", "dgx01"),
    ],
)
def test_hosts_of_two_ports_are_known_by_a_word_in_their_names(tmp_path, hosts):
    fabric = two_planes(tmp_path, *hosts)
    assert list(fabric.nic_of) == [host.lower() for host in hosts]
    assert [len(fabric.ports(nic)) for nic in fabric.nics] == [2, 2]
    assert (len(fabric.switches), fabric.planes, fabric.warnings) == (6, 2, [])


@pytest.mark.parametrize(
    ("settings", "sections"),
    [
        ({"group": "servers"}, {}),
        ({"group": "blue"}, {"groups": {"blue": {"labels": {"role": "GPU node"}}}}),
        ({"image": "example/network-multitool"}, {}),
        ({"kind": "ext-container"}, {}),
        ({"kind": "generic_vm"}, {"kinds": {"generic_vm": {"group": "hosts"}}}),
    ],
)
def test_hosts_are_known_by_group_role_image_or_kind(tmp_path, settings, sections):
    fabric = two_planes(tmp_path, "ann", "bob", {"ann": settings, "bob": settings}, **sections)
    assert (list(fabric.nic_of), fabric.warnings) == (["ann", "bob"], [])


def test_linux_routers_beside_other_kinds_stay_switches(tmp_path):
    links = [("ann", "gpu-leaf1"), ("gpu-leaf1", "top"), ("top", "east"), ("east", "bob")]
    nodes = {"top": {"kind": "nokia_srlinux"}, "east": {"image": "frrouting/frr"}}
    assert list(read(lab_file(tmp_path, links, nodes)).nic_of) == ["ann", "bob"]


def test_with_no_host_found_a_warning_names_the_key(tmp_path):
    fabric = two_planes(tmp_path, "ann", "bob")
    (warning,) = fabric.warnings
    assert (len(fabric.nics), len(fabric.switches)) == (8, 8)
    assert "No host was found" in warning
    assert "`hosts:`" in warning
    settled = read(tmp_path / "lab.clab.yml", hosts=["ann", "bob"])
    assert (len(settled.nics), settled.warnings) == (2, [])


def test_switches_whose_names_mislead_still_make_a_fabric(tmp_path):
    fabric = read(saved(nx.cycle_graph(["compute1", "compute2", "compute3"]), tmp_path))
    assert len(fabric.switches) == 3
    assert "compute1, compute2, compute3 cannot be the hosts: " in fabric.warnings[1]


def test_nodes_that_may_be_misread_are_named(tmp_path):
    graph = nx.star_graph(["tor", "a", "b", "blue-host3", "printer", "spine1"])
    nx.set_node_attributes(graph, {"a": "host", "b": "host"}, "role")
    hosts, dead_ends = read(saved(graph, tmp_path)).warnings
    assert "though they look like hosts: blue-host3." in hosts
    assert "though they lead nowhere: printer." in dead_ends
    (leaves,) = read(lab_file(tmp_path, [("leaf1", "spine"), ("leaf2", "spine")])).warnings
    assert "though they look like switches: leaf1, leaf2." in leaves


def test_a_stitched_link_is_a_link(tmp_path):
    (tmp_path / "lab.yml").write_text(LAB.read_text().replace("type: veth", "type: veth-stitch"))
    assert read(tmp_path / "lab.yml").wires == read(LAB).wires


@pytest.fixture
def bundle(tmp_path):
    """Three links join leaf1 and leaf2. On both, they are eth2 to eth4."""
    links = [("h1", "leaf1"), ("h2", "leaf2"), ("leaf1", "leaf2"), ("leaf2", "leaf1")]
    return lab_file(tmp_path, [*links, ("leaf1", "leaf2")])


def test_a_parallel_link_is_named_by_either_interface(bundle):
    fabric = read(bundle)
    every = fabric.wires_between("leaf1", "leaf2")
    assert wires_named(fabric, "leaf1", "leaf2") == every
    for ends in [("leaf1:eth3", "leaf2"), ("leaf1", "leaf2:ETH3"), ("leaf1:eth3", "leaf2:eth3")]:
        assert wires_named(fabric, *ends) == [every[1]]
    assert wires_named(fabric, "leaf1", "h1:eth1") == fabric.wires_between("leaf1", "nic0")
    with pytest.raises(InputError, match="choose from leaf1:eth2, leaf1:eth3, leaf1:eth4"):
        wires_named(fabric, "leaf1:eth1", "leaf2")
    with pytest.raises(InputError, match="ends of different links"):
        wires_named(fabric, "leaf1:eth2", "leaf2:eth3")


@pytest.mark.parametrize("transport", ["mrc", "roce"])
def test_traffic_outlives_all_but_one_of_parallel_links(bundle, transport):
    cuts = [{"kind": "link_down", "link": [f"leaf1:eth{n}", "leaf2"], "at": "5us"} for n in (2, 4)]
    keys = {"fabric": {"kind": "graph", "file": str(bundle)}, "transport": transport}
    result = run(workload=[write("512KiB", "h1", "h2")], faults=cuts, **keys)
    assert result["ok"]
    assert [len(event["wires"]) for event in events_of(result, "fault")] == [2, 2]
    assert result["faults"][0]["target"] == "leaf1:eth2 - leaf2"


def test_the_python_api_cuts_one_parallel_link(bundle):
    with Lab({"fabric": {"kind": "graph", "file": str(bundle)}}, backend="virtual") as lab:
        lab.inject({"kind": "link_down", "link": ["leaf1", "leaf2:eth2"]})
        source, target = lab.register("h1", b"x" * 65536), lab.register("h2", 65536)
        lab.connect("h1", "h2").write(source, target)
        lab.poll()
        assert target.read() == b"x" * 65536
        assert lab.counters()["retransmits"] > 0


def test_a_multigraphs_links_are_named_by_their_keys(tmp_path):
    graph = nx.MultiGraph([(0, 1), (0, 1), (1, 2, "East"), (1, 2, "West")])
    (tmp_path / "s.yaml").write_text(
        f"fabric: {{kind: graph, file: {saved(graph, tmp_path).name}}}\n"
        "faults: [{kind: link_down, link: [0:1, 1]}, {kind: link_down, link: [1, 2:west]}]\n"
    )
    plan = make_plan(open_scenario(str(tmp_path / "s.yaml")), needs_workload=False)
    fabric = read(tmp_path / "graph.json")
    seconds = [fabric.wires_between(*ends)[1] for ends in ("01", "12")]
    assert [list(each.wires) for each in plan.outages] == [fabric.both_ways([w]) for w in seconds]


@pytest.mark.parametrize("kind", ["rail", "ocs_bcube", "clos"])
def test_every_link_of_a_built_in_fabric_has_a_name_of_its_own(kind):
    document = open_scenario({"fabric": kind})
    fabric = make_plan(document, needs_workload=False).lab_config.fabric
    for index, ends in link_names(fabric).items():
        assert wires_named(fabric, *ends) == [fabric.wires[index]]


def named(folder, *names, key="name"):
    """The path 0 - 1 - 2 - 3."""
    graph = nx.path_graph(4)
    nx.set_node_attributes(graph, dict(enumerate(names)), key)
    return saved(graph, folder)


@pytest.mark.parametrize("key", ["name", "label"])
def test_a_node_answers_to_its_name_attribute(tmp_path, key):
    path = named(tmp_path, "Blue Host", "New York", "Zürich", "Red Host ", key=key)
    assert read(path).nic_of == read(path, hosts=["* Host"]).nic_of == {"0": "nic0", "3": "nic1"}
    result = run(
        fabric={"kind": "graph", "file": str(path)},
        workload=[write("256KiB", "Blue Host", "red-host")],
        faults=[
            {"kind": "switch_reboot", "switch": "New York", "at": "5us", "for": "5us"},
            {"kind": "loss", "link": ["new-york", "ZÜRICH"], "rate": "5%"},
        ],
    )
    assert result["ok"]
    assert all(fault["lost_packets"] > 0 for fault in result["faults"])


def test_a_name_that_is_unknown_shared_or_an_id_is_not_guessed_at(tmp_path):
    fabric = read(named(tmp_path, "Paris", "Paris", "London", "0"))
    with pytest.raises(InputError, match=r"several nodes are named paris; .* ids: 0, 1"):
        outage.blackhole(fabric, "paris")
    with pytest.raises(InputError, match="no switch named londn; did you mean london"):
        outage.blackhole(fabric, "londn")
    with pytest.raises(InputError, match="no node named londn; did you mean london"):
        outage.link_down(fabric, "1", "londn")
    assert fabric.require_switch("0") == "0"
    assert "ids of other nodes, and mean those: 0." in fabric.warnings[-1]
