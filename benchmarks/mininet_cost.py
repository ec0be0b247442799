"""What the Mininet back ends cost: start-up, memory, and the fastest clock they can keep."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import octoplane
from benchmarks.measurement import Measurement, at_least, at_most, run
from octoplane.backends.choice import obstacle
from octoplane.lab.run import RunOptions, open_runtime
from octoplane.scenario.plan import make_plan, open_scenario

_SLOWDOWNS = [step * scale for scale in (100, 1000) for step in (10, 15, 20, 25, 30, 40, 60)]
_HOPELESS_US = 1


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


def _holds(backend: str, slowdown: int) -> bool:
    """Whether the demo keeps `fidelity.ok` in two runs out of three, run as a user runs it."""
    verdicts: list[bool] = []
    while verdicts.count(True) < 2:
        with tempfile.TemporaryDirectory() as folder:
            result = octoplane.run("demo", backend=backend, slowdown=slowdown, out=folder)
        verdicts.append(result["fidelity"]["ok"])
        # Far from holding, a second run would only cost time.
        if verdicts.count(False) == 2 or result["fidelity"]["mean_late_us"] > _HOPELESS_US:
            return False
    return True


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
        fastest[backend] = next((n for n in _SLOWDOWNS if _holds(backend, n)), float("inf"))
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
        outcome = f"{result['wall_s']:.0f} s, fidelity.ok {result['fidelity']['ok']}"
        yield Measurement("native: 256 switches and 32 NICs boot and run", outcome)
