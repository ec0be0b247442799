"""Turns the controllers' events and reports into the records of the event log and the result."""

from octoctl.control.clustermapper.controller import Cleared, Diagnosed, DiagnosisReport
from octoctl.control.clustermapper.inference import Element
from octoctl.control.convergence import Converged
from octoctl.control.plane import Event, Report
from octoctl.fabrics.optical.controller import OpticalReport
from octoctl.fabrics.torus.pod_manager import JobChanged, PodReport
from octoctl.fabrics.torus.route_manager import RoutesLoaded, RoutesReport
from octoctl.model.units import microseconds
from octoplane.records import events
from octoplane.records.result import (
    DiagnosisResult,
    JobChange,
    OpticalResult,
    OpticalRound,
    RoutesResult,
    Sections,
)


def event_record(event: Event) -> events.Event:
    time_ps = event.time_ps
    match event:
        case Diagnosed():
            link, switch = _link_or_switch(event.element)
            return events.Diagnosis(time_ps, link=link, switch=switch, loss=round(event.loss, 4))
        case Cleared():
            link, switch = _link_or_switch(event.element)
            return events.Cleared(time_ps, link=link, switch=switch)
        case Converged():
            return events.Converged(time_ps, event.outage, event.routes)
        case RoutesLoaded():
            cubes = list(event.cubes)
            return events.RoutesLoaded(time_ps, event.slice, cubes, event.order, event.dead_links)
        case JobChanged():
            return events.JobChanged(
                time_ps, event.job, event.state, list(event.cubes), event.cause
            )
    raise TypeError(f"{type(event).__name__} has no record")


def report_sections(report: Report) -> Sections:
    match report:
        case DiagnosisReport():
            return Sections(diagnosis=diagnosis_results(report))
        case RoutesReport():
            return Sections(routes=_routes(report))
        case PodReport():
            return Sections(routes=_routes(report.routes), pod=list(map(_change, report.changes)))
        case OpticalReport():
            return Sections(optical=_optical(report))
    raise TypeError(f"{type(report).__name__} has no record")


def diagnosis_results(report: DiagnosisReport) -> list[DiagnosisResult]:
    results = []
    for each in report.diagnoses:
        link, switch = _link_or_switch(each.element)
        results.append(
            DiagnosisResult(
                link=link,
                switch=switch,
                at_us=microseconds(each.at_ps),
                cleared_us=_optional_us(each.cleared_ps),
                loss=round(each.loss, 4),
            )
        )
    return results


def _link_or_switch(element: Element) -> tuple[list[str] | None, str | None]:
    return (None, element[0]) if len(element) == 1 else (list(element), None)


def _optional_us(time_ps: int | None) -> float | None:
    return None if time_ps is None else microseconds(time_ps)


def _routes(report: RoutesReport) -> list[RoutesResult]:
    return [
        RoutesResult(
            at_us=microseconds(loaded.time_ps),
            slice=loaded.slice,
            cubes=list(loaded.cubes),
            order=loaded.order,
            dead_links=loaded.dead_links,
            pairs_cut_off=check.pairs_cut_off if check else None,
            all_to_all_load=check.all_to_all_load if check else None,
            virtual_channels=check.virtual_channels if check else None,
        )
        for loaded, check in report.loads
    ]


def _change(change: JobChanged) -> JobChange:
    return JobChange(
        at_us=microseconds(change.time_ps),
        job=change.job,
        state=change.state,
        cubes=list(change.cubes),
        cause=change.cause,
    )


def _optical(report: OpticalReport) -> OpticalResult:
    reconfig_us = microseconds(report.reconfig_ps)
    finish_us = _optional_us(report.modelled_finish_ps)
    summary = f"{report.reconfigurations:,} reconfigurations of {reconfig_us:,g} µs each"
    if report.rounds:
        kept = sum(not each.reconfigured for each in report.rounds)
        summary += (
            f"; {kept:,} of {len(report.rounds):,} rounds began on the circuits that they "
            f"found; modelled finish {finish_us:,.1f} µs"
        )
    return OpticalResult(
        reconfig_us=reconfig_us,
        reconfigurations=report.reconfigurations,
        modelled_finish_us=finish_us,
        rounds=[
            OpticalRound(
                domain=each.domain,
                ready_us=microseconds(each.ready_ps),
                modelled_us=microseconds(each.modelled_ps),
                reconfigured=each.reconfigured,
            )
            for each in report.rounds
        ],
        summary=summary,
    )
