"""A 64 MiB ring all-reduce on 16 NICs, healthy and with a T1 that goes silent halfway."""

from collections.abc import Iterator
from typing import Any

from benchmarks.measurement import Measurement, at_least, at_most, run
from octoplane.experiments.variants import keys_of, make_variant, override
from octoplane.scenario.plan import open_scenario

_SIDE = 4
_PLANES = 8
_LINE_RATE_GBPS = 800
_GRACE_US = 100
# Neighbours in the ring are under different T0s, so every byte crosses a T1.
_RING = [_SIDE * (position % _SIDE) + position // _SIDE for position in range(_SIDE**2)]
_HEALTHY = {
    "fabric": {"t0": _SIDE, "t1": _SIDE, "nics_per_t0": _SIDE},
    "workload": [{"kind": "all_reduce", "size": "64MiB", "ranks": _RING}],
}


def measure() -> Iterator[Measurement]:
    healthy = run(_HEALTHY)
    busbw_gbps = healthy["collectives"][0]["busbw_gbps"]
    yield at_least("MRC ring: bus bandwidth", busbw_gbps, 0.8 * _LINE_RATE_GBPS, " Gb/s")

    half_us = healthy["finish_us"] / 2
    fault = {"kind": "blackhole", "switch": "p3-t1-1", "at": f"{half_us:.0f}us"}
    faulty = {**_HEALTHY, "faults": [fault]}
    cost_us = run(faulty)["finish_us"] - healthy["finish_us"]
    lost_capacity_us = half_us / (_PLANES * _SIDE - 1)
    yield at_most("MRC ring: cost of a silent T1", cost_us, lost_capacity_us + _GRACE_US, " µs")

    before, after = run(_on_roce(_HEALTHY)), run(_on_roce(faulty))
    yield Measurement(
        "RoCE ring: bus bandwidth", f"{before['collectives'][0]['busbw_gbps']:.4g} Gb/s"
    )
    cost_us = after["finish_us"] - before["finish_us"]
    yield Measurement("RoCE ring: cost of a silent T1", f"{cost_us:.4g} µs")


def _on_roce(scenario: dict[str, Any]) -> dict[str, Any]:
    document = open_scenario(scenario)
    keys = keys_of(document)
    override(keys, "transport", "roce")
    fitted: dict[str, Any] = make_variant(document, keys, "roce").document.data
    return fitted
