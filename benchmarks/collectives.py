"""A 64 MiB ring all-reduce on 16 NICs, healthy and with a T1 that goes silent halfway."""

from collections.abc import Iterator
from typing import Any

from benchmarks.measurement import Measurement, at_least, at_most, run
from octoplane.scenario.plan import open_scenario
from octoplane.studies.variants import keys_of, make_variant, override

_SIDE = 4
_PLANES = 8
_LINE_RATE_GBPS = 800
_GRACE_US = 100
_RINGS = {
    "in NIC order": list(range(_SIDE**2)),
    # Neighbours are under different T0s, so every byte crosses a T1.
    "across T1s": [_SIDE * (place % _SIDE) + place // _SIDE for place in range(_SIDE**2)],
}


def measure() -> Iterator[Measurement]:
    for name, ranks in _RINGS.items():
        yield from _measure_ring(f"ring {name}", ranks)


def _measure_ring(name: str, ranks: list[int]) -> Iterator[Measurement]:
    healthy = {
        "fabric": {"t0": _SIDE, "t1": _SIDE, "nics_per_t0": _SIDE},
        "workload": [{"kind": "all_reduce", "size": "64MiB", "ranks": ranks}],
    }
    before = run(healthy)
    yield at_least(
        f"MRC {name}: bus bandwidth", _busbw_gbps(before), 0.8 * _LINE_RATE_GBPS, " Gb/s"
    )

    half_us = before["finish_us"] / 2
    fault = {"kind": "blackhole", "switch": "p3-t1-1", "at": f"{half_us:.0f}us"}
    faulty = {**healthy, "faults": [fault]}
    cost_us = run(faulty)["finish_us"] - before["finish_us"]
    allowed_us = round(half_us / (_PLANES * _SIDE - 1) + _GRACE_US, 1)
    yield at_most(f"MRC {name}: cost of a silent T1", cost_us, allowed_us, " µs")

    before, after = run(_on_roce(healthy)), run(_on_roce(faulty))
    yield Measurement(f"RoCE {name}: bus bandwidth", f"{_busbw_gbps(before):.4g} Gb/s")
    cost_us = after["finish_us"] - before["finish_us"]
    yield Measurement(f"RoCE {name}: cost of a silent T1", f"{cost_us:.4g} µs")


def _busbw_gbps(result: dict[str, Any]) -> float:
    return float(result["collectives"][0]["busbw_gbps"])


def _on_roce(scenario: dict[str, Any]) -> dict[str, Any]:
    document = open_scenario(scenario)
    keys = keys_of(document)
    override(keys, "transport", "roce")
    fitted: dict[str, Any] = make_variant(document, keys, "roce").document.data
    return fitted
