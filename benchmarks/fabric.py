"""Goodput and failover on each back end, and how closely Mininet agrees with `virtual`."""

from collections.abc import Iterator
from typing import Any

from benchmarks.measurement import Measurement, at_least, at_most, run
from octoplane.backends.choice import obstacle

# Bundled scenarios, and how far in percent a Mininet finish time may be from `virtual`'s.
_TOLERANCES = {"write": 5, "plane-down": 15, "blackhole": 15, "every-fault": 15, "incast": 15}


def measure() -> Iterator[Measurement]:
    exact = {scenario: run(scenario) for scenario in _TOLERANCES}
    yield from _targets("virtual", exact)
    for backend in ("native", "bmv2"):
        if why := obstacle(backend):
            yield Measurement(backend, f"not run: {why}")
            continue
        results = {scenario: run(scenario, backend) for scenario in _TOLERANCES}
        yield from _targets(backend, results)
        for scenario, result in results.items():
            off = 100 * abs(result["finish_us"] / exact[scenario]["finish_us"] - 1)
            name = f"{backend}: {scenario} finish against virtual (slowdown {result['slowdown']})"
            yield at_most(name, off, _TOLERANCES[scenario], "%")
        trusted = sum(result["fidelity"]["ok"] for result in results.values())
        yield at_least(f"{backend}: runs with fidelity.ok", trusted, len(results), "")


def _targets(backend: str, results: dict[str, dict[str, Any]]) -> Iterator[Measurement]:
    write, shares = results["write"], results["write"]["plane_bytes"]
    target_gbps = 720 if backend == "virtual" else 680
    yield at_least(
        f"{backend}: 32 MiB write", write["flows"][0]["goodput_gbps"], target_gbps, " Gb/s"
    )
    yield at_most(f"{backend}: its retransmits", write["counters"]["retransmits"], 0, "")
    spread = 100 * (max(shares) / min(shares) - 1)
    yield at_most(f"{backend}: its spread over planes", spread, 2, "%")
    degraded = results["plane-down"]["flows"][0]["goodput_gbps"]
    yield at_least(f"{backend}: with one plane down", degraded, 600, " Gb/s")
    bypass = results["blackhole"]["faults"][0]["bypassed_after_us"]
    yield at_most(f"{backend}: bypass of a silent T1", bypass, 30, " µs")
    incast = results["incast"]
    rates = [flow["goodput_gbps"] for flow in incast["flows"]]
    received = sum(flow["bytes"] for flow in incast["flows"]) * 8e-3 / incast["finish_us"]
    yield at_least(f"{backend}: 7-to-1 incast, at the receiver", received, 680, " Gb/s")
    fairness = sum(rates) ** 2 / (len(rates) * sum(rate**2 for rate in rates))
    yield at_least(f"{backend}: its Jain fairness", fairness, 0.95, "")
