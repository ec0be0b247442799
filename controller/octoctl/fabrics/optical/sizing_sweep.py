"""A study over reconfiguration time and GPU bandwidth, set beside ACTINA's published maxima."""

from collections.abc import Callable
from typing import Any, Final

from octoctl.fabrics.optical.sizing import (
    OCS_FAT_TREE,
    ONE_SHOT,
    PRE_PLANNED,
    TORUS,
    Estimate,
    Study,
)
from octoctl.model.units import MS, SECOND, US

Figures = dict[str, Any]
Estimates = dict[str, Estimate]

_GBYTE_BPS: Final = 8 * 10**9
_RECONFIGS_PS: Final = (US, 10 * US, 100 * US, MS, 10 * MS, 100 * MS, SECOND)
_BANDWIDTHS_BPS: Final = tuple(25 * _GBYTE_BPS << doublings for doublings in range(8))

ASSUMPTIONS: Final = (
    "GPipe in lockstep, with no overlap of communication and compute, and 1 µs a ring step",
    "the first configuration of an iteration is free",
    "a domain on j of n levels gets at most j/n + ε(1 − j/n) of the bandwidth, in any fraction",
    "each third of the torus serves one domain; an OCS fat-tree lets any domain take it all",
    "one fibre for each peer; the OCS fat-tree has as many, and as few tiers as its ports allow",
    "GPUs draw 700 W even when idle; 5 pJ/bit a transmitter; 3.8 W an OCS port; "
    "275 W for 72 packet ports of 400 Gb/s",
)


def sweep(study: Study, gpu_bps: int, reconfig_ps: int) -> Figures:
    """The given point, and a line through it along each axis."""
    known: dict[tuple[int, int], Estimates] = {}

    def at(bps: int, time_ps: int) -> Estimates:
        if (bps, time_ps) not in known:
            known[bps, time_ps] = study.estimates(bps, time_ps / SECOND)
        return known[bps, time_ps]

    def rows(bps: int, time_ps: int) -> list[Figures]:
        point = {"gpu_gbytes_per_s": bps / _GBYTE_BPS, "reconfig_us": time_ps / US}
        return [{**point, **_row(*entry)} for entry in at(bps, time_ps).items()]

    def most(claim: str, time_ps: int, ratio: Callable[[Estimates], float]) -> Figures:
        best = max(_BANDWIDTHS_BPS, key=lambda bps: ratio(at(bps, time_ps)))
        return {
            "most_gain_when_pre_planned": claim,
            "reconfig_us": time_ps / US,
            "at_gbytes_per_s": best / _GBYTE_BPS,
            "modelled": round(ratio(at(best, time_ps)), 2),
        }

    def faster_than(rival: str) -> Callable[[Estimates], float]:
        return lambda found: found[rival].iteration_s / found[PRE_PLANNED].iteration_s

    def leaner_than(*rivals: str) -> Callable[[Estimates], float]:
        return lambda found: max(found[r].energy_j for r in rivals) / found[PRE_PLANNED].energy_j

    gains = (
        (most("speed over one-shot", 10 * US, faster_than(ONE_SHOT)), 2.3),
        (most("speed over the torus", MS, faster_than(TORUS)), 1.84),
        (most("energy under the OCS fat-tree", MS, leaner_than(OCS_FAT_TREE)), 1.72),
        (most("tokens per joule over either", MS, leaner_than(OCS_FAT_TREE, TORUS)), 1.75),
    )
    reconfigs = sorted({*_RECONFIGS_PS, reconfig_ps})
    bandwidths = sorted({*_BANDWIDTHS_BPS, gpu_bps})
    return {
        "fabrics": [_row(*entry) for entry in at(gpu_bps, reconfig_ps).items()],
        "gains": [{**gain, "published": published} for gain, published in gains],
        "by_reconfig": [row for time_ps in reconfigs for row in rows(gpu_bps, time_ps)],
        "by_bandwidth": [row for bps in bandwidths for row in rows(bps, reconfig_ps)],
    }


def _row(fabric: str, estimate: Estimate) -> Figures:
    return {
        "fabric": fabric,
        "iteration_ms": round(estimate.iteration_s * 1e3, 4),
        "reconfigurations": estimate.reconfigurations,
        "power_w": round(estimate.power_w),
        "energy_kj": round(estimate.energy_j / 1e3, 4),
        "tokens_per_joule": float(f"{estimate.tokens_per_joule:.5g}"),
    }
