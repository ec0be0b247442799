"""`make chaos`: seeded random fault schedules, and as many healthy fabrics, on `virtual`.

In each schedule, no byte may be wrong, the run must end, and every flow that keeps a path each way
must complete. Outages with a `for` end well within the retry limit, so only permanent ones
can take a path away.
"""

import random
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import click
from rich.progress import track

from benchmarks import healthy
from octoctl.fabrics.clos.builder import Clos
from octoplane.lab.run import RunOptions, run_plan
from octoplane.scenario.plan import Plan, make_plan, open_scenario

_KINDS = ("link_down", "link_flap", "switch_reboot", "blackhole", "loss", "plane_down")


def random_scenario(seed: int) -> dict[str, Any]:
    rng = random.Random(seed)
    shape = {"planes": rng.choice([1, 2, 4]), "t0": rng.randint(2, 3), "t1": rng.randint(1, 4)}
    shape["nics_per_t0"] = rng.randint(1, 3)
    fabric = Clos(**shape, link_rate_bps=1, link_delay_ps=1).build()
    workload = []
    for _ in range(rng.randint(1, 4)):
        src, dst = rng.sample(fabric.nics, 2)
        size = rng.choice([0, 1, 4097, rng.randrange(1 << 20), rng.randrange(1 << 20)])
        at = f"{rng.randrange(60)}us"
        workload.append({"kind": "write", "src": src, "dst": dst, "size": size, "at": at})
    faults = []
    for kind in rng.choices(_KINDS, k=rng.randint(1, 8)):
        fault: dict[str, Any] = {"kind": kind, "at": f"{rng.uniform(0, 100):.2f}us"}
        if kind in ("switch_reboot", "blackhole"):
            fault["switch"] = rng.choice(fabric.switches)
        elif kind == "plane_down":
            fault["plane"] = rng.randrange(fabric.planes)
        else:
            wire = rng.choice(fabric.wires)
            fault |= {"link": [wire.src.node, wire.dst.node], "one_way": rng.random() < 0.4}
        if kind == "loss":
            fault["rate"] = rng.choice(["0.5%", "5%", "20%"])
        if kind == "link_flap":
            fault |= {"down": f"{rng.randint(1, 30)}us", "up": f"{rng.randint(1, 30)}us"}
            fault["count"] = rng.randint(1, 4)
        elif rng.random() < 0.6:
            fault["for"] = f"{rng.randint(1, 150)}us"
        faults.append(fault)
    transport = {
        "cc": rng.choice(["nscc", "none"]),
        "trimming": rng.random() < 0.8,
        "evs": rng.choice([1, 4, 128]),
    }
    scenario = {"seed": seed, "fabric": shape, "transport": transport}
    return scenario | {"workload": workload, "faults": faults}


def _has_path(plan: Plan, src: str, dst: str) -> bool:
    fabric = plan.lab_config.fabric
    permanent = [outage for outage in plan.outages if outage.for_ps is None and outage.loss == 1]
    dead = {wire.index for outage in permanent for wire in outage.wires}
    # A port that has lost its carrier is not used in either direction.
    dead |= {
        fabric.reverse(wire).index
        for outage in permanent
        for wire in outage.wires
        if outage.dark and fabric.is_nic(wire.dst.node)
    }
    paths = fabric.paths(src, dst)
    return any(
        all(wire.index not in dead for wire in fabric.trace(src, plane, paths.usids(plane, path)))
        for plane, count in enumerate(paths.counts)
        for path in range(count)
    )


def check(seed: int) -> tuple[int, int, list[str]]:
    """The flows that completed, those that were cut off, and what went wrong."""
    plan = make_plan(open_scenario(random_scenario(seed)))
    flows = run_plan(plan, RunOptions()).to_json()["flows"]
    wrongs = []
    for flow in flows:
        src, dst = flow["src"], flow["dst"]
        connected = _has_path(plan, src, dst) and _has_path(plan, dst, src)
        if not flow["verified"] and (connected or flow["finish_us"] is not None):
            wrongs.append(f"seed {seed}, {src} to {dst}: {flow['error']}")
    completed = sum(flow["verified"] for flow in flows)
    return completed, len(flows) - completed - len(wrongs), wrongs


@click.command(help=__doc__)
@click.option("--schedules", default=1000, show_default=True)
def main(schedules: int) -> None:
    with ProcessPoolExecutor() as pool:
        outcomes = list(track(pool.map(check, range(schedules)), "chaos", total=schedules))
        draws = pool.map(healthy.check, range(schedules))
        fabrics = list(track(draws, "healthy", total=schedules))
    wrongs = [wrong for _, _, found in outcomes for wrong in found]
    failures = [failure for _, found in fabrics for failure in found]
    for wrong in wrongs + failures:
        click.echo(wrong)
    click.echo(
        f"{schedules} schedules: {sum(outcome[0] for outcome in outcomes)} flows verified, "
        f"{sum(outcome[1] for outcome in outcomes)} cut off with a named error, {len(wrongs)} wrong"
    )
    click.echo(
        f"{schedules} healthy fabrics: {sum(verified for verified, _ in fabrics)} flows verified, "
        f"{len(failures)} wrong"
    )
    sys.exit(bool(wrongs or failures))


if __name__ == "__main__":
    main()
