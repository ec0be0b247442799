"""How long the circuit schedulers take, and how closely packets follow the optical models."""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks.measurement import Measurement, at_most, run
from octoctl.fabrics.optical.schedule import Switching
from octoctl.fabrics.optical.schedulers import SCHEDULERS
from octoctl.model.units import MS, US

# Ports, the share of pairs that have demand, and the seconds that Solstice may take.
_MATRICES = {"dense": (64, 1.0, 5), "sparse": (256, 0.05, 30)}


def measure() -> Iterator[Measurement]:
    rng = np.random.default_rng(1)
    for kind, (ports, density, most_s) in _MATRICES.items():
        demand = rng.integers(US, MS, (ports, ports)) * (rng.random((ports, ports)) < density)
        np.fill_diagonal(demand, 0)
        for name, share in (("solstice", 0.1), ("solstice", 0), ("eclipse", 0.1), ("bvn", 0)):
            started_s = time.perf_counter()
            SCHEDULERS[name](demand, Switching(10 * US, share))
            taken_s = time.perf_counter() - started_s
            label = f"{name}: {kind} {ports} × {ports}, packet share {share:.0%}"
            if name == "solstice":
                yield at_most(label, taken_s, most_s, " s")
            else:
                yield Measurement(label, f"{taken_s:.3g} s")
    for scenario in ("hybrid", "bcube-static", "bcube-fast", "bcube-slow", "bcube-planned"):
        result = run(f"optical/{scenario}")
        off = 100 * abs(result["finish_us"] / result["optical"]["modelled_finish_us"] - 1)
        yield at_most(f"virtual: optical/{scenario} against its model", off, 15, "%")
