"""One measured figure, and running a scenario to get it."""

from typing import Any, NamedTuple

from octoplane.lab.run import RunOptions, run_plan
from octoplane.scenario.plan import make_plan, open_scenario


class Measurement(NamedTuple):
    """`met` is None where there is no target, or nothing could be measured."""

    name: str
    value: str
    target: str = ""
    met: bool | None = None


def at_least(name: str, value: float, target: float, unit: str) -> Measurement:
    return Measurement(name, f"{value:.4g}{unit}", f"at least {target:g}{unit}", value >= target)


def at_most(name: str, value: float, target: float, unit: str) -> Measurement:
    return Measurement(name, f"{value:.4g}{unit}", f"at most {target:g}{unit}", value <= target)


def run(
    scenario: str | dict[str, Any],
    backend: str = "virtual",
    slowdown: float | None = None,
    *,
    must_succeed: bool = True,
) -> dict[str, Any]:
    result = run_plan(make_plan(open_scenario(scenario)), RunOptions(backend, slowdown)).to_json()
    if must_succeed and not result["ok"]:
        raise SystemExit(f"{scenario} failed on {backend}")
    return result
