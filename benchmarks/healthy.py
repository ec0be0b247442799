"""Seeded random fabrics with no fault, under every workload and both transports.

On each, every transfer must complete, and lossless RoCE must never time out.
"""

import json
import random
import tempfile
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

from octoplane.lab.run import RunOptions, run_plan
from octoplane.scenario.plan import make_plan, open_scenario

Keys = dict[str, Any]

_RATES = ("1G", "10G", "25G", "100G", "400G", "800G")
_DELAYS = ("50ns", "100ns", "1us", "5us")
_FAR_DELAYS = ("40us", "1ms")
_SIZES = (1, 4096, 20_000, 100_000, 400_000, 1_500_000)
# All flows of a scenario together, so that a thousand scenarios take minutes.
_MAX_PACKETS = 4000


def _clos(rng: random.Random, folder: Path) -> tuple[Keys, int]:
    t0, per_t0 = rng.randint(1, 5), rng.choice([2, 3, 8, 12])
    shape = {"t0": t0, "t1": rng.randint(1, 4), "nics_per_t0": per_t0}
    return shape | {"planes": rng.choice([1, 2, 8])}, t0 * per_t0


def _fat_tree(rng: random.Random, folder: Path) -> tuple[Keys, int]:
    pods, per_t0 = rng.randint(2, 4), rng.randint(1, 5)
    keys = {"k": 4, "pods": pods, "nics_per_t0": per_t0, "planes": rng.randint(1, 2)}
    return keys, 2 * pods * per_t0


def _rail(rng: random.Random, folder: Path) -> tuple[Keys, int]:
    nodes, rails = rng.randint(2, 6), rng.choice([2, 4, 8])
    keys = {"nodes": nodes, "rails": rails, "radix": 16, "pxn": rng.random() < 0.5}
    return keys | {"nvlink_rate": rng.choice(["100G", "3600G"])}, nodes * rails


def _torus(rng: random.Random, folder: Path) -> tuple[Keys, int]:
    x, y, z = rng.choice([(2, 2, 2), (2, 2, 4), (2, 4, 4), (2, 2, 8)])
    return {"shape": f"{x}x{y}x{z}", "twisted": (x, z) == (2, 4) and rng.random() < 0.5}, x * y * z


def _pod(rng: random.Random, folder: Path) -> tuple[Keys, int]:
    return {"cubes": rng.randint(2, 3), "switching_time": "20us"}, 16


def _hybrid(rng: random.Random, folder: Path) -> tuple[Keys, int]:
    nics = rng.choice([2, 6, 8, 24])
    keys = {"nics": nics, "packet_share": rng.choice(["2%", "10%", "50%"])}
    return keys | {"reconfig": rng.choice(["100ns", "20us", "1ms"])}, nics


def _ocs_bcube(rng: random.Random, folder: Path) -> tuple[Keys, int]:
    levels, radix = rng.choice([(1, 4), (2, 2), (2, 4), (3, 2)])
    keys = {"levels": levels, "radix": radix, "reconfig": rng.choice(["100ns", "20us", "1ms"])}
    return keys | {"strategy": rng.choice(["pre_planned", "real_time", "one_shot"])}, radix**levels


def _graph(rng: random.Random, folder: Path) -> tuple[Keys, int]:
    """Leaves and spines, or a random mesh, in which a link may have any rate and delay."""
    hosts = [f"h{number}" for number in range(rng.choice([2, 4, 9, 20]))]
    switches: list[str] = []
    pairs: list[tuple[str, str]] = []
    for plane in range(rng.choice([1, 1, 2, 3])):
        leaves = [f"leaf{plane}-{number}" for number in range(rng.randint(2, 6))]
        spines = [f"spine{plane}-{number}" for number in range(rng.randint(0, 4))]
        switches += leaves + spines
        pairs += [(leaf, spine) for leaf in leaves for spine in spines]
        if not spines:
            pairs += [*pairwise(leaves), *((a, b) for a, b in [rng.sample(leaves, 2)])]
        pairs += [(host, rng.choice(leaves)) for host in hosts]
    links = []
    for source, target in pairs:
        link = {"source": source, "target": target}
        if rng.random() < 0.3:
            link["rate"] = rng.choice(_RATES)
        if rng.random() < 0.2:
            link["delay"] = rng.choice(_DELAYS + _FAR_DELAYS)
        links.append(link)
    nodes = [{"id": host, "role": "host"} for host in hosts] + [{"id": name} for name in switches]
    path = folder / "graph.json"
    path.write_text(json.dumps({"multigraph": True, "nodes": nodes, "links": links}))
    return {"file": str(path), "extra_hops": rng.choice([0, 0, 1])}, len(hosts)


FAMILIES: dict[str, Callable[[random.Random, Path], tuple[Keys, int]]] = {
    "clos": _clos,
    "fat_tree": _fat_tree,
    "rail": _rail,
    "torus": _torus,
    "pod": _pod,
    "hybrid": _hybrid,
    "ocs_bcube": _ocs_bcube,
    "graph": _graph,
}
# These steer traffic by EVs, and refuse RoCE.
_SOURCE_ROUTED = ("pod", "hybrid", "ocs_bcube")
_RINGS = ("all_reduce", "all_gather", "reduce_scatter")
WORKLOADS = ("write", "permutation", "incast", *_RINGS, "all_to_all", "moe", "training", "matrix")


def _workload(rng: random.Random, kind: str, nics: int, max_bytes: int, folder: Path) -> Keys:
    src, dst = rng.sample(range(nics), 2)
    size = min(rng.choice(_SIZES), max_bytes // (1 if kind == "write" else nics))
    if kind == "write":
        return {"src": f"nic{src}", "dst": f"nic{dst}", "size": size}
    if kind == "permutation":
        return {"size": size}
    if kind == "incast":
        return {"dst": f"nic{dst}", "size": size}
    if kind == "matrix":
        flows = ["{}->{} start 0".format(*rng.sample(range(nics), 2)) for _ in range(nics)]
        lines = [f"Nodes {nics}", f"Connections {nics}", *(f"{each} size {size}" for each in flows)]
        (path := folder / "flows.cm").write_text("\n".join(lines) + "\n")
        return {"file": str(path)}
    ranks = [f"nic{number}" for number in rng.sample(range(nics), min(nics, 16))]
    if kind == "training":
        tp, pp = rng.choice([(1, 1), (2, 1), (1, 2)] + [(2, 2)] * (nics >= 4))
        model = {"layers": 2, "hidden": 64, "sequence": 64}
        return {
            "model": model,
            "tp": tp,
            "pp": pp,
            "ranks": ranks[: min(8, nics // tp // pp * tp * pp)],
        }
    skew = {"skew": rng.choice([0, 1, 4])} if kind == "moe" else {}
    return {"size": 4 * len(ranks) * max(1, size // 4 // len(ranks)), "ranks": ranks} | skew


def random_scenario(seed: int, folder: Path) -> Keys:
    """Any 160 seeds in a row give every family under every workload and both transports.
    Files that the scenario names are written to `folder`."""
    rng = random.Random(seed)
    rest, family_number = divmod(seed, len(FAMILIES))
    rest, workload_number = divmod(rest, len(WORKLOADS))
    family, kind = list(FAMILIES)[family_number], WORKLOADS[workload_number]
    keys, nics = FAMILIES[family](rng, folder)
    keys |= {"kind": family, "link_rate": rng.choice(_RATES), "link_delay": rng.choice(_DELAYS)}
    mtu = rng.choice([256, 1024, 4096])
    transport: Keys = {"kind": "mrc", "mtu": mtu}
    if rest % 2 and family not in _SOURCE_ROUTED:
        transport |= {"kind": "roce", "qps": rng.choice([1, 1, 8])}
    if family == "pod":  # It runs nothing but slice jobs.
        size = min(rng.choice(_SIZES[1:]), _MAX_PACKETS * mtu // nics)
        workload = {"kind": "slice_job", "shape": rng.choice(["2x2x2", "2x2x4"]), "size": size}
    else:
        workload = {"kind": kind} | _workload(rng, kind, nics, _MAX_PACKETS * mtu, folder)
    return {"seed": seed, "fabric": keys, "transport": transport, "workload": [workload]}


def check(seed: int) -> tuple[int, list[str]]:
    """The flows that were verified, and what went wrong."""
    with tempfile.TemporaryDirectory() as folder:
        scenario = random_scenario(seed, Path(folder))
        result = run_plan(make_plan(open_scenario(scenario)), RunOptions()).to_json()
    flows, timeouts = result["flows"], result["counters"]["timeouts"]
    wrongs = [
        f"{flow['src']} to {flow['dst']}: {flow['error']}" for flow in flows if not flow["verified"]
    ]
    if result["transport"] == "roce" and timeouts:
        wrongs.append(f"{timeouts} timeouts under PFC")
    verified = sum(flow["verified"] for flow in flows)
    return verified, [f"healthy seed {seed}, {wrong}" for wrong in wrongs]
