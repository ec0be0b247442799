"""What the Mininet back ends cost: start-up, memory, and the fastest clock they can keep."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmarks.measurement import Measurement, at_least, at_most, run
from octoplane.backends.choice import obstacle
from octoplane.runtime.run import RunOptions, open_runtime
from octoplane.scenario.plan import make_plan, open_scenario

_SLOWDOWNS = (1000, 1500, 2000, 3000, 4000, 6000, 8000, 10_000, 15_000, 20_000, 30_000, 60_000)


def _descendants_mebibytes(pid: int) -> float:
    """Proportional set size, so that memory shared by forked agents counts once."""
    total = 0.0
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            with suppress(OSError, IndexError):
                rollup = Path(f"/proc/{child}/smaps_rollup").read_text()
                total += int(rollup.split("Pss:")[1].split()[0]) / 1024
                total += _descendants_mebibytes(int(child))
    return total


def _boot(backend: str) -> tuple[float, float]:
    plan = make_plan(open_scenario("demo"))
    started = time.perf_counter()
    with open_runtime(plan, RunOptions(backend, _SLOWDOWNS[-1])):
        return time.perf_counter() - started, _descendants_mebibytes(os.getpid())


def measure() -> Iterator[Measurement]:
    fastest = {}
    for backend in ("native", "bmv2"):
        if why := obstacle(backend):
            yield Measurement(backend, f"not run: {why}")
            continue
        seconds, mebibytes = min(_boot(backend) for _ in range(2))
        if backend == "native":
            yield at_most("native: boot and program 32 switches", seconds, 2, " s")
            yield at_most("native: the lab's memory", mebibytes, 250, " MiB")
        else:
            yield Measurement(
                "bmv2: boot and program 32 switches", f"{seconds:.1f} s, {mebibytes:.0f} MiB"
            )
        trusted = (
            n for n in _SLOWDOWNS if run("demo", backend, n, must_succeed=False)["fidelity"]["ok"]
        )
        fastest[backend] = next(trusted, float("inf"))
        yield Measurement(
            f"{backend}: smallest slowdown with fidelity.ok, demo", f"{fastest[backend]}"
        )
    if len(fastest) == 2:
        yield at_least(
            "bmv2's slowdown over native's", fastest["bmv2"] / fastest["native"], 10, "×"
        )
    if fastest:
        large: dict[str, Any] = {"fabric": {"t0": 16, "t1": 16}}
        large["workload"] = [{"kind": "permutation", "size": "256KiB"}]
        result = run(large, "native")
        yield Measurement(
            "native: 256 switches and 32 NICs boot and run", f"{result['wall_s']:.0f} s"
        )
