"""A damaged matrix, demand or topology file is read, or refused in a line that names it."""

import json
import random
import re
from pathlib import Path

import networkx as nx
import pytest

from octoctl.model.errors import InputError
from octoplane.scenario.demand import read_demand
from octoplane.scenario.fabrics.graph import GraphSpec
from octoplane.scenario.workloads.htsim import read_matrix

SEEDS = range(300)
WORDS = [
    *("", "-1", "0", "1e99", "9" * 30, "1,5", "1.000", ".", "nan", "²", "٣", "é", "MB", "(MB)"),
    *("[]", "{}", "[[1]]", "{a: 1}", "~", "*a", "true", "#", '"', "->", ";", "\t", "\n", "\0"),
    *("Total", "msg", "trigger", "nic1", "host"),
]
MATRIX = """Nodes 4
Connections 3
Triggers 2
0->1 id 1 start 2.5 size 2MB send_done_trigger 1 prio 2
2->3 id 2 trigger 1 size 4096 recv_done_trigger 2
2->3 id 2 msg trigger 2 size 100
trigger id 1 multishot
trigger id 2 barrier count 1
"""
LABELLED = 'Traffic (kB)\nfrom,a,b,c,Total\na,0,"8,000",4,1\nb,1,,2MB,1\nc,0,0,-,0\nTotal,1,2,3,4\n'
GRAPH = nx.Graph([("h1", "a", {"rate": "25G"}), ("h2", "b"), ("a", "b", {"delay": "2us"})])
GRAPH.add_node("a", role="leaf", pos=[0, 1.5])


def matrix(path):
    return len(read_matrix(path, None, 4)[0])


def demand(path):
    found = read_demand(path)
    assert found.bytes.shape == (len(found.names),) * 2
    return len(found.names)


def topology(path):
    return len(GraphSpec(kind="graph", file=path.name).build(path.parent).nics)


SAMPLES = {
    "matrix": (matrix, MATRIX),
    "labelled demand": (demand, LABELLED),
    "bare demand": (demand, "0;1,5kB\n2;0\n"),
    "node-link": (topology, json.dumps(nx.node_link_data(GRAPH, edges="edges"), indent=1)),
    "containerlab": (
        topology,
        (Path(__file__).parents[1] / "octoctl/fabrics/graph/two-leaves.clab.yml").read_text(),
    ),
}


def damaged(text, rng):
    tokens = re.findall(r'"[^"\n]*"|[\w.]+| +|\W', text)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(tokens))
        stop = start + rng.choice([0, 1, 1, 1, 1, 3, 12])
        tokens[start:stop] = [rng.choice([rng.choice(WORDS), rng.choice(tokens)])]
    return "".join(tokens)


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_damaged_file_is_read_or_refused_in_one_line(tmp_path, sample):
    (read, text), path = SAMPLES[sample], tmp_path / "damaged"
    sizes, refusals = [], []
    for seed in SEEDS:
        path.write_text(damaged(text, random.Random(seed)), encoding="utf-8")
        try:
            sizes.append(read(path))
        except InputError as error:
            refusals.append(str(error))
    assert min(sizes) >= 2
    assert [each for each in refusals if not re.fullmatch(r".*damaged[: ].+", each)] == []
