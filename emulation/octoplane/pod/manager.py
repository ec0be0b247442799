"""Gives each job a slice of healthy cubes, and another when its own falls sick.

A start goes: pick cubes, program circuits, check link metrics, discover the neighbours, load
routes, run a miniature workload.
"""

from collections.abc import Collection, Sequence
from typing import Any, Protocol

from octoctl.fabrics.torus.builder import PodFabric
from octoctl.fabrics.torus.geometry import DIRECTIONS, Torus
from octoctl.fabrics.torus.health import Severity, Symptom, symptoms
from octoctl.model.errors import InputError, LabError
from octoctl.model.outage import Outage
from octoctl.model.units import microseconds
from octoplane.pod.route_manager import RouteManager, active_faults, is_source_routed
from octoplane.pod.tenancy import Tenancy
from octoplane.runtime.outcomes.record import Wait
from octoplane.runtime.runtime import Runtime, ScheduledOutage
from octoplane.runtime.service import Service
from octoplane.workloads.base import Flow

_PREFLIGHT_BYTES = 1024


class Job(Protocol):
    torus: Torus

    def resume(self, tenancy: Tenancy) -> None:
        """Run from the last checkpoint, on a slice that has passed preflight."""

    def fail(self, cause: str) -> None: ...


class PodManager(Service):
    """Jobs start in order of arrival, except that a small one may pass one that does not fit."""

    _runtime: Runtime

    def __init__(self, fabric: PodFabric, *, switching_ps: int, delay_ps: int) -> None:
        """`delay_ps` passes between a symptom and the response to it."""
        self._fabric = fabric
        self._pod = fabric.pod
        self._switching_ps = switching_ps
        self._delay_ps = delay_ps
        self._routes = RouteManager(fabric, delay_ps)
        self._numbers: dict[Job, int] = {}
        self._waiting: list[Job] = []
        self._placed: dict[Job, Tenancy] = {}
        self._last_cubes: dict[Job, Sequence[int]] = {}
        # The jobs that faults keep from running.
        self._stalls: dict[Job, Wait] = {}
        # Cubes that failed preflight. They are tried again after the next repair.
        self._set_aside: set[int] = set()
        # When each cube's circuits have settled.
        self._lit_ps = [0] * fabric.pod.cubes
        self._history: list[dict[str, Any]] = []

    def prepare(self, runtime: Runtime) -> None:
        if not is_source_routed(runtime):
            raise InputError("a pod needs the transport mrc, since its slices are source-routed")
        self._runtime = runtime
        # First, so that routes are not planned for a slice that is about to be given up.
        runtime.outage_watchers.append(self)
        self._routes.prepare(runtime)

    def __call__(self, scheduled: ScheduledOutage) -> None:
        if not scheduled.outage.planned:
            if scheduled.ended_ps is not None:
                self._set_aside.clear()
            self._runtime.at(self._runtime.now_ps + self._delay_ps, self._check_health)

    def submit(self, job: Job, at_ps: int) -> int:
        """Returns the job's number."""

        def arrive() -> None:
            self._waiting.append(job)
            self._note(job, "queued")
            self._schedule()

        self._numbers[job] = len(self._numbers)
        self._runtime.at(at_ps, arrive)
        return self._numbers[job]

    def finish(self, job: Job, state: str) -> None:
        self._vacate(job, state)
        self._schedule()

    def report(self, runtime: Runtime, flows: Sequence[Flow]) -> dict[str, Any]:
        return {**self._routes.report(runtime, flows), "pod": self._history}

    def _symptoms(self, least: Severity) -> list[Symptom]:
        seen = symptoms(self._fabric, active_faults(self._runtime))
        return [symptom for symptom in seen if symptom.severity >= least]

    def _faults_on(self, cubes: Collection[int], least: Severity) -> dict[int, Outage]:
        """The faults that stand and show in these cubes, by number."""
        return {
            each.number: each.outage
            for each in self._runtime.outages
            if each.number is not None and each.ended_ps is None and not each.outage.planned
            if any(
                symptom.cube in cubes and symptom.severity >= least
                for symptom in symptoms(self._fabric, [each.outage])
            )
        }

    def _stall(self, job: Job, faults: Collection[int], since_ps: int) -> None:
        """Charge these faults with the time until the job runs again."""
        if faults:
            self._runtime.tracker.charge_wait(faults, self._stalls.setdefault(job, Wait(since_ps)))

    def _check_health(self) -> None:
        for symptom in self._symptoms(Severity.CRITICAL):
            for job, tenancy in list(self._placed.items()):
                if symptom.cube in tenancy.slice.cubes:
                    faults = self._faults_on(tenancy.slice.cubes, Severity.CRITICAL)
                    self._stall(job, faults, min(fault.at_ps for fault in faults.values()))
                    self._vacate(job, "evicted", str(symptom))
                    self._waiting.insert(0, job)
        self._schedule()

    def _vacate(self, job: Job, state: str, cause: str | None = None) -> None:
        self._note(job, state, cause)
        tenancy = self._placed.pop(job)
        tenancy.close()
        self._routes.forget(tenancy.slice)
        self._pod.release(tenancy.slice)

    def _schedule(self) -> None:
        unfit = self._set_aside | {symptom.cube for symptom in self._symptoms(Severity.CRITICAL)}
        usable = [cube for cube in self._pod.free_cubes() if cube not in unfit]
        started = []
        for job in list(self._waiting):
            if self._needs(job) <= len(usable):
                cubes = self._last_cubes[job] = self._pick(job, usable)
                usable = [cube for cube in usable if cube not in cubes]
                self._waiting.remove(job)
                self._placed[job] = Tenancy(self._runtime, self._pod.build(job.torus, cubes))
                self._note(job, "placed")
                started.append(job)
        self._switch_circuits()
        for job in started:
            self._preflight_when_lit(job, self._placed[job])
        free = self._pod.free_cubes()
        sick = self._faults_on(unfit.intersection(free), Severity.WARNING) if self._waiting else {}
        for job in self._waiting:
            if self._needs(job) <= len(free):
                self._stall(job, sick, self._runtime.now_ps)
        repair_due = any(fault.for_ps is not None for fault in active_faults(self._runtime))
        while self._waiting and not self._placed and not repair_due:
            job = self._waiting.pop(0)
            cause = (
                f"{job.torus} needs {self._needs(job)} healthy cubes, "
                f"and the pod has {len(usable)} of {self._pod.cubes}"
            )
            self._note(job, "failed", cause)
            self._runtime.tracker.charge_failure(sick)
            job.fail(cause)

    def _needs(self, job: Job) -> int:
        return job.torus.chips // self._pod.cube.chips

    def _pick(self, job: Job, usable: list[int]) -> list[int]:
        """A job's healthy cubes keep their places, so that the fewest circuits move."""
        before = self._last_cubes.get(job, [-1] * self._needs(job))
        spares = (cube for cube in usable if cube not in before)
        return [cube if cube in usable else next(spares) for cube in before]

    def _switch_circuits(self) -> None:
        """Only circuits that change go dark, so other slices notice nothing."""
        if ends := self._fabric.stale_wires():
            runtime, now_ps = self._runtime, self._runtime.now_ps
            wires = tuple(self._fabric.wires[index] for index in ends)
            dark = Outage("ocs_switching", f"{len(ends) // 2} circuits", wires, planned=True)
            runtime.schedule(dark.timed(now_ps, self._switching_ps))
            runtime.rewire(ends)
            for wire in wires:
                cube = self._pod.sites[self._fabric.chips[wire.src.node]].cube
                self._lit_ps[cube] = now_ps + self._switching_ps

    def _preflight_when_lit(self, job: Job, tenancy: Tenancy) -> None:
        of = tenancy.slice

        def check_links() -> None:
            if poor := [each for each in self._symptoms(Severity.WARNING) if each.cube in of.cubes]:
                self._reject(job, {symptom.cube for symptom in poor}, str(poor[0]))
                return
            if miswired := self._fabric.discover(of):
                raise LabError(f"the slice {of.torus} is miswired: {miswired[0]}")
            self._routes.load(self._runtime, of)
            links = enumerate(of.torus.far_ends)
            neighbours = sorted({(link // DIRECTIONS, far) for link, far in links})
            tenancy.exchange(neighbours, _PREFLIGHT_BYTES, judge)

        def judge(flows: list[Flow]) -> None:
            if failed := [flow for flow in flows if not flow.verified]:
                cubes = {self._pod.sites[nic].cube for f in failed for nic in (f.src, f.dst)}
                first = failed[0]
                self._reject(job, cubes, f"nic{first.src} to nic{first.dst}: {first.error}")
            else:
                self._note(job, "running")
                job.resume(tenancy)

        tenancy.at(max(self._lit_ps[cube] for cube in of.cubes), check_links)

    def _reject(self, job: Job, cubes: set[int], cause: str) -> None:
        self._set_aside |= cubes
        self._stall(job, self._faults_on(cubes, Severity.WARNING), self._runtime.now_ps)
        self._vacate(job, "preflight_failed", cause)
        self._waiting.insert(0, job)
        self._schedule()

    def _note(self, job: Job, state: str, cause: str | None = None) -> None:
        now_ps = self._runtime.now_ps
        if state in ("running", "failed") and job in self._stalls:
            self._stalls.pop(job).end_ps = now_ps
        cubes = list(self._placed[job].slice.cubes) if job in self._placed else []
        details = {"job": self._numbers[job], "state": state, "cubes": cubes, "cause": cause}
        self._history.append({"at_us": microseconds(now_ps), **details})
        self._runtime.log.add(now_ps, "job", **details)
