"""Cutting and repairing one of several parallel links from the command line."""

import json

import networkx as nx

from tests.lab.live.labs import lab_up, said, status

SCENARIO = """
fabric: {kind: graph, file: graph.json}
workload: [{kind: write, src: h1, dst: h2, size: 64KiB}]
"""


def broken():
    return [link["name"] for link in status()["links"] if not link["up"]]


def test_a_link_or_a_switch_is_repaired_by_any_of_its_names(tmp_path):
    graph = nx.MultiGraph([("h1", "a"), ("a", "b"), ("a", "b"), ("a", "b"), ("b", "h2")])
    graph.nodes["b"]["name"] = "New York"
    (tmp_path / "graph.json").write_text(json.dumps(nx.node_link_data(graph, edges="edges")))
    with lab_up(tmp_path, scenario=SCENARIO):
        said("fail", "link", "a:1", "b")
        said("fail", "link", "a", "New York:2")
        assert broken() == [["a:1", "b"], ["a:2", "b"]]
        assert "no fault stands" in said("repair", "link", "a:0", "b", status=2)
        said("repair", "link", "b:1", "a")
        assert broken() == [["a:2", "b"]]
        said("repair", "link", "a", "b")
        said("fail", "switch", "New York")
        said("repair", "switch", "b")
        assert broken() == []
