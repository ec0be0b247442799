"""Opening a lab from Python, and running a scenario."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from octoctl.errors import InputError
from octoctl.units import NEVER, microseconds
from octoplane.api.state import Completion, LabState, duration_ps
from octoplane.api.verbs import Fault, Memory, QueuePair
from octoplane.backends.choice import choose_backend
from octoplane.nic.counters import COUNTER_NAMES
from octoplane.nic.memory import Buffer
from octoplane.nic.nic import Nic
from octoplane.runtime.denylist import Denylist
from octoplane.runtime.folder import prepare_folder
from octoplane.runtime.run import RunOptions, open_runtime, run_plan
from octoplane.runtime.sampler import Sampler, nic_totals
from octoplane.scenario.limits import MOST_HELD_BYTES
from octoplane.scenario.model import Scenario
from octoplane.scenario.plan import Plan, make_plan, open_scenario
from octoplane.scenario.validation import validate

_Path = str | os.PathLike[str]
_Source = _Path | Mapping[str, Any]


def run(
    scenario: _Source,
    *,
    backend: str = "auto",
    slowdown: float | None = None,
    seed: int | None = None,
    out: _Path | None = None,
    capture: bool = False,
    p4: _Path | None = None,
) -> dict[str, Any]:
    """Run a scenario, and return what `result.json` holds. Only `out` gets files."""
    plan = _plan(scenario, seed, p4, needs_workload=True)
    return run_plan(plan, _options(plan, backend, slowdown, out, capture))


class Lab:
    """A fabric that a script drives. The scenario's workload, if it has one, is not run.

    Time starts at the first `poll`, `sleep` or `probe`. On `virtual` it passes only in those
    calls; on Mininet it does not stop.
    """

    def __init__(
        self,
        scenario: _Source | None = None,
        *,
        backend: str = "auto",
        slowdown: float | None = None,
        seed: int | None = None,
        out: _Path | None = None,
        capture: bool = False,
        p4: _Path | None = None,
    ) -> None:
        plan = _plan({} if scenario is None else scenario, seed, p4, needs_workload=False)
        options = _options(plan, backend, slowdown, out, capture)
        with ExitStack() as stack:
            runtime = stack.enter_context(open_runtime(plan, options))
            self._sampler = Sampler(runtime)
            self._stack = stack.pop_all()
        self._state = LabState(runtime)
        self._open = True
        self.backend = options.backend
        self.nics = tuple(runtime.fabric.nics)
        self.switches = tuple(runtime.fabric.switches)

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._open:
            self._open = False
            with self._stack:
                self._stack.callback(self._state.close)
                self._sampler.sample()

    @property
    def now_us(self) -> float:
        return microseconds(self._state.runtime.now_ps)

    def register(self, nic: str, content: bytes | int) -> Memory:
        """Register these bytes, or this many zeros, with a NIC."""
        runtime = self._state.runtime
        number = runtime.fabric.nic_number(nic)
        content = content if isinstance(content, int) else bytes(content)
        size = content if isinstance(content, int) else len(content)
        if not 0 <= size <= MOST_HELD_BYTES:
            raise InputError(f"a region's size must be from 0 to {MOST_HELD_BYTES}, not {size}")
        return Memory(self._state, number, runtime.register(number, partial(Buffer, content)), size)

    def connect(self, nic: str, peer: str) -> QueuePair:
        """Connect two new QPs, and return `nic`'s."""
        runtime = self._state.runtime
        number = runtime.fabric.nic_number
        return QueuePair(self._state, runtime.connect(number(nic), number(peer)))

    def poll(self, count: int = 1, *, timeout: str | None = None) -> list[Completion]:
        """Wait for `count` completions from any NIC. Fewer come back after `timeout`, or when
        no write is outstanding."""
        state, runtime = self._state, self._state.runtime
        runtime.run(
            lambda: len(state.completions) >= count or state.writes_ended == state.writes_posted,
            NEVER if timeout is None else runtime.now_ps + duration_ps(timeout),
        )
        return [state.completions.popleft() for _ in range(min(count, len(state.completions)))]

    def sleep(self, duration: str) -> None:
        """Let fabric time pass, such as "50us"."""
        runtime = self._state.runtime
        runtime.run(lambda: False, runtime.now_ps + duration_ps(duration))

    def inject(self, fault: Mapping[str, Any]) -> Fault:
        """Start a fault, written as in a scenario. Its `at` counts from now."""
        runtime = self._state.runtime
        document = open_scenario({"faults": [dict(fault)]})
        outages = validate(Scenario, document, document.data).faults[0].outages(runtime.fabric)
        now_ps = runtime.now_ps
        timed = [outage.timed(now_ps + outage.at_ps, outage.for_ps) for outage in outages]
        return Fault(self._state, [runtime.schedule(outage) for outage in timed])

    def deny_link(self, a: str, b: str) -> None:
        """Keep every NIC off the EVs that cross a link."""
        self._set_link(a, b, denied=True)

    def allow_link(self, a: str, b: str) -> None:
        self._set_link(a, b, denied=False)

    def deny_port(self, nic: str, plane: int) -> None:
        """Take a NIC's port out of use. Its peers learn of it by port status messages."""
        self._set_port(nic, plane, denied=True)

    def allow_port(self, nic: str, plane: int) -> None:
        self._set_port(nic, plane, denied=False)

    def counters(self) -> dict[str, Any]:
        """The NICs' counters so far, named as in `result.json`, and `plane_bytes`."""
        totals = nic_totals(self._state.runtime)
        return {name: getattr(totals, name) for name in (*COUNTER_NAMES, "plane_bytes")}

    def _set_link(self, a: str, b: str, *, denied: bool) -> None:
        runtime = self._state.runtime
        wires = runtime.fabric.both_ways(runtime.fabric.wires_between(a, b))
        Denylist.of(runtime).set_wires(wires, denied=denied)

    def _set_port(self, nic: str, plane: int, *, denied: bool) -> None:
        runtime = self._state.runtime
        number = runtime.fabric.nic_number(nic)
        if not 0 <= plane < len(runtime.fabric.ports(nic)):
            raise InputError(f"{nic} has no port {plane}")
        runtime.backend.call(number, Nic.deny_port, plane, denied)


def _plan(scenario: _Source, seed: int | None, p4: _Path | None, *, needs_workload: bool) -> Plan:
    document = open_scenario(
        dict(scenario) if isinstance(scenario, Mapping) else os.fspath(scenario)
    )
    program = None if p4 is None else Path(p4)
    return make_plan(document, seed=seed, p4=program, needs_workload=needs_workload)


def _options(
    plan: Plan, backend: str, slowdown: float | None, out: _Path | None, capture: bool
) -> RunOptions:
    if capture and out is None:
        raise InputError("capture needs a folder to write to: pass out=")
    if slowdown is not None and not slowdown >= 1:
        raise InputError(f"slowdown must be at least 1, not {slowdown}")
    name = choose_backend(backend, plan.blueprint).name
    directory = None if out is None else prepare_folder(Path(out), plan.name)
    return RunOptions(name, slowdown, capture, directory)
