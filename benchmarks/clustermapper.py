"""Clustermapper against seeded single faults that it is told nothing about."""

import random
import statistics
from collections.abc import Iterator
from typing import Any

from benchmarks.measurement import Measurement, at_least, run
from octoctl.fabrics.clos.builder import Clos

_FAULTS = 200
_AT_US = 20


def trial(seed: int) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The faulty element, named as a diagnosis would, and the diagnoses."""
    rng = random.Random(seed)
    shape = {"planes": 1, "t0": rng.randint(2, 3), "t1": rng.randint(2, 3), "nics_per_t0": 2}
    fabric = Clos(**shape, link_rate_bps=1, link_delay_ps=1).build()
    kind = rng.choice(["link_down", "loss", "loss", "blackhole", "switch_reboot"])
    fault: dict[str, Any] = {"kind": kind, "at": f"{_AT_US + rng.random():.3f}us"}
    if kind in ("link_down", "loss"):
        wire = rng.choice(fabric.wires)
        fault |= {"link": [wire.src.node, wire.dst.node], "one_way": rng.random() < 0.5}
        culprit: dict[str, Any] = {"link": sorted(fault["link"])}
    else:
        culprit = {"switch": rng.choice(fabric.switches)}
        fault |= culprit
    rate = rng.choice([5, 10, 20, 50]) if kind == "loss" else 100
    if kind == "loss":
        fault["rate"] = f"{rate}%"
    # An empty write keeps the run going for long enough to see some thirty losses. The
    # fault may cut it off, which is not what is measured here.
    ends = {"kind": "write", "src": 0, "dst": 1, "size": 0, "at": f"{100 + 7500 // rate}us"}
    scenario = {"seed": seed, "fabric": shape, "clustermapper": True, "faults": [fault]}
    scenario |= {"workload": [ends], "transport": {"linear_retries": 0, "exponential_retries": 0}}
    return culprit, run(scenario, must_succeed=False)["diagnosis"]


def named(diagnosis: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{key: row[key] for key in ("link", "switch") if key in row} for row in diagnosis]


def measure() -> Iterator[Measurement]:
    trials = [trial(seed) for seed in range(_FAULTS)]
    right = [found[0] for culprit, found in trials if named(found) == [culprit]]
    yield at_least(f"of {_FAULTS} single faults, named rightly and alone", len(right), _FAULTS, "")
    delay_us = statistics.median(found["at_us"] - _AT_US for found in right)
    yield Measurement("median time to the diagnosis", f"{delay_us:.0f} µs")
