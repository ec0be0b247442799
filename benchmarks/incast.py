"""`make incast`: incasts far from the defaults, against the time that their bytes need.

The ideal is all flows' wire bytes over the receiver's rate, plus a round trip.
"""

import math
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import Any, NamedTuple

import click

from octoctl.model.units import SECOND, US, WIRE_OVERHEAD_BYTES
from octoplane.lab.run import RunOptions, run_plan
from octoplane.scenario.plan import make_plan, open_scenario
from octoplane.wire.formats import DATA_OVERHEAD_BYTES

# By senders: the T0s and the NICs on each. There are as many T1s as that, so nothing blocks.
_SHAPES = {7: (2, 4), 31: (4, 8), 127: (8, 16), 1023: (32, 32)}
_RATES_GBPS = (10, 100, 800)
_DELAYS_NS = (100, 1000, 5000)
_PLANES = (1, 8)
_MTUS = (1024, 4096)
_SIZES = (4096, 16_384, 200_000)
_LARGE_BYTES = 200_000
_LARGE_BOUND, _SMALL_BOUND = 1.15, 1.5


class Incast(NamedTuple):
    senders: int
    rate_gbps: int
    delay_ns: int
    planes: int
    mtu: int
    size: int

    @property
    def bound(self) -> float:
        return _LARGE_BOUND if self.size >= _LARGE_BYTES else _SMALL_BOUND

    def scenario(self) -> dict[str, Any]:
        t0, nics_per_t0 = _SHAPES[self.senders]
        links = {"link_rate": f"{self.rate_gbps}G", "link_delay": f"{self.delay_ns}ns"}
        shape = {"planes": self.planes, "t0": t0, "t1": nics_per_t0, "nics_per_t0": nics_per_t0}
        return {
            "fabric": shape | links,
            "transport": {"mtu": self.mtu},
            "workload": [{"kind": "incast", "dst": "nic0", "size": self.size}],
        }


class Outcome(NamedTuple):
    """`ratio` is the last flow's finish over the ideal, and infinite if a flow failed."""

    ratio: float
    counters: dict[str, int]


def run_incast(incast: Incast) -> Outcome:
    plan = make_plan(open_scenario(incast.scenario()))
    result = run_plan(plan, RunOptions()).to_json()
    packets = math.ceil(incast.size / incast.mtu)
    wire_bytes = incast.size + packets * (DATA_OVERHEAD_BYTES + WIRE_OVERHEAD_BYTES)
    ideal_ps = 8 * incast.senders * wire_bytes * SECOND / (incast.planes * incast.rate_gbps * 1e9)
    ideal_ps += plan.lab_config.fabric.longest_round_trip_ps(incast.mtu + DATA_OVERHEAD_BYTES)
    ratio = result["finish_us"] * US / ideal_ps if result["ok"] else math.inf
    return Outcome(ratio, result["counters"])


@click.command(help=__doc__)
@click.option("--senders", multiple=True, type=click.Choice(list(_SHAPES)), default=_SHAPES)
@click.option("--size", "sizes", multiple=True, type=int, default=_SIZES, help="Bytes in a flow.")
def main(senders: Sequence[int], sizes: Sequence[int]) -> None:
    grid = product(senders, _RATES_GBPS, _DELAYS_NS, _PLANES, _MTUS, sizes)
    incasts = [Incast(*values) for values in grid]
    worst: dict[tuple[int, int, int], float] = {}
    missed = 0
    with ProcessPoolExecutor() as pool:
        for incast, (ratio, counters) in zip(incasts, pool.map(run_incast, incasts), strict=True):
            trims = counters["trimmed"] / counters["data_packets"]
            missed += ratio > incast.bound
            click.echo(
                f"{incast}: {ratio:.3f} of the ideal, {trims:.2f} trims a packet, "
                f"{counters['timeouts']} timeouts, {counters['evs_retired']} EVs retired"
                + (f", MISSED {incast.bound}" if ratio > incast.bound else "")
            )
            group = incast.senders, incast.mtu, incast.size
            worst[group] = max(worst.get(group, 0), ratio)
    for (count, mtu, size), ratio in worst.items():
        click.echo(f"{count}:1, MTU {mtu}, {size:,} B: at worst {ratio:.3f}")
    click.echo(f"{len(incasts)} incasts, {missed} missed")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
