"""Turns the controllers' events and reports into the JSON of the event log and the result."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from octoctl.control.clustermapper.controller import Cleared, Diagnosed, DiagnosisReport
from octoctl.control.clustermapper.inference import Element
from octoctl.control.convergence import Converged
from octoctl.control.plane import Controller, Event, Report
from octoctl.fabrics.optical.controller import OpticalReport
from octoctl.fabrics.torus.pod_manager import JobChanged, PodReport
from octoctl.fabrics.torus.route_manager import RoutesLoaded, RoutesReport
from octoctl.model.units import microseconds
from octoplane.runtime.reporters.base import Reporter


class ControllerReports(Reporter):
    """Adds each controller's report to the result."""

    def __init__(self, controllers: Sequence[Controller]) -> None:
        self._controllers = controllers

    def report(self, flows: Sequence[object]) -> dict[str, Any]:
        reports = filter(None, (controller.report() for controller in self._controllers))
        return {key: value for each in reports for key, value in report_json(each).items()}


def event_json(event: Event) -> tuple[str, dict[str, Any]]:
    """Return the event's name in the log, and its details."""
    match event:
        case Diagnosed():
            return "diagnosis", {**_named(event.element), "loss": round(event.loss, 4)}
        case Cleared():
            return "cleared", _named(event.element)
        case Converged():
            return "converged", _details(event)
        case RoutesLoaded():
            return "routes", _details(event)
        case JobChanged():
            return "job", _details(event)
    raise TypeError(f"{type(event).__name__} has no JSON form")


def report_json(report: Report) -> dict[str, Any]:
    """Return the keys that a report adds to the result."""
    match report:
        case DiagnosisReport():
            rows = [
                {
                    **_named(each.element),
                    "at_us": microseconds(each.at_ps),
                    "cleared_us": _optional_us(each.cleared_ps),
                    "loss": round(each.loss, 4),
                }
                for each in report.diagnoses
            ]
            return {"diagnosis": rows}
        case RoutesReport():
            loads = report.loads
            return {"routes": [_row(e) | (asdict(check) if check else {}) for e, check in loads]}
        case PodReport():
            return {**report_json(report.routes), "pod": [_row(each) for each in report.changes]}
        case OpticalReport():
            return {"optical": _optical(report)}
    raise TypeError(f"{type(report).__name__} has no JSON form")


def _named(element: Element) -> dict[str, Any]:
    return {"switch": element[0]} if len(element) == 1 else {"link": list(element)}


def _optional_us(time_ps: int | None) -> float | None:
    return None if time_ps is None else microseconds(time_ps)


def _details(event: Event) -> dict[str, Any]:
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in vars(event).items()
        if name != "time_ps"
    }


def _row(event: Event) -> dict[str, Any]:
    return {"at_us": microseconds(event.time_ps), **_details(event)}


def _optical(report: OpticalReport) -> dict[str, Any]:
    reconfig_us, finish_us = (
        microseconds(report.reconfig_ps),
        _optional_us(report.modelled_finish_ps),
    )
    summary = f"{report.reconfigurations:,} reconfigurations of {reconfig_us:,g} µs each"
    if report.rounds:
        kept = sum(not each.reconfigured for each in report.rounds)
        summary += (
            f"; {kept:,} of {len(report.rounds):,} rounds began on the circuits that they "
            f"found; modelled finish {finish_us:,.1f} µs"
        )
    return {
        "reconfig_us": reconfig_us,
        "reconfigurations": report.reconfigurations,
        "modelled_finish_us": finish_us,
        "rounds": [
            {
                "domain": each.domain,
                "ready_us": microseconds(each.ready_ps),
                "modelled_us": microseconds(each.modelled_ps),
                "reconfigured": each.reconfigured,
            }
            for each in report.rounds
        ],
        "summary": summary,
    }
