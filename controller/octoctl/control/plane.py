"""The interface between controllers and whatever runs the fabric."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from octoctl.control.channel import Channel
from octoctl.control.denylist import Denylist
from octoctl.control.nic import ManagedNic
from octoctl.model.fabric import End, Fabric
from octoctl.model.outage import Outage, ScheduledOutage
from octoctl.p4rt.entry import TableEntry


@dataclass(frozen=True)
class Event:
    """Base class for what a controller adds to the event log."""

    time_ps: int


@dataclass(frozen=True)
class Report:
    """Base class for what a controller adds to a run's result."""


class Round(NamedTuple):
    """Traffic that a workload is about to start: bytes by (source, destination) NIC."""

    demand: Mapping[tuple[int, int], int]
    # The parallelism that it serves in a training job: "tp", "dp", "pp" or "ep".
    domain: str | None = None
    # When its data will be ready, if compute comes first. Rewiring can hide in that time.
    ready_ps: int = 0


class TransportInfo(Protocol):
    """What a controller may know about the NICs' transport."""

    @property
    def has_evs(self) -> bool: ...

    @property
    def mtu(self) -> int: ...

    @property
    def frame_bytes(self) -> int: ...


class FaultAccounts(Protocol):
    """Records what faults cost the jobs that a controller places. Both go by number."""

    def charge_wait(self, job: int, faults: Iterable[int], since_ps: int) -> None:
        """Charge these faults with the time for which the job cannot run, until `end_wait`."""

    def end_wait(self, job: int) -> None: ...

    def charge_failure(self, faults: Iterable[int]) -> None:
        """Record that a job has failed because of these faults."""


class ControlPlane(Protocol):
    """A running fabric, as a controller sees it. NICs go by number, and times are fabric time."""

    fabric: Fabric
    denylist: Denylist
    # Every outage, whether it is over, active or still to come.
    outages: list[ScheduledOutage]
    # These are called when an outage begins and when it ends.
    outage_watchers: list[Callable[[ScheduledOutage], None]]
    connect_watchers: list[Callable[[Channel], None]]
    # A workload announces each round here, and starts it when it is called back.
    plan_round: Callable[[Round, Callable[[], None]], None]
    # The rounds that workloads will announce, in order. Here `ready_ps` is the compute before each.
    forecast: list[Round]

    @property
    def transport(self) -> TransportInfo: ...

    @property
    def nics(self) -> Sequence[ManagedNic]: ...

    @property
    def tracker(self) -> FaultAccounts: ...

    @property
    def now_ps(self) -> int: ...

    def at(self, time_ps: int, action: Callable[[], None]) -> None:
        """Set a timer. Timers that are due together run in the order in which they were set."""

    def idle_until_ps(self) -> int:
        """Return the time before which no write can be posted and no fault can begin or end."""

    def round_trip_ps(self, src: int, dst: int) -> int: ...

    def write_entries(self, switch: str, entries: Sequence[TableEntry], kind: str) -> None:
        """INSERT, MODIFY or DELETE table entries."""

    def schedule(self, outage: Outage) -> ScheduledOutage: ...

    def repair(self, scheduled: ScheduledOutage) -> None: ...

    def rewire(self, ends: Mapping[int, End]) -> None:
        """Point wires, by index, at new far ends. Darken them first, with a planned outage."""

    def on_paths_changed(self) -> None:
        """Announce that EVs now name other wires, as after new routes are loaded."""

    def emit(self, event: Event) -> None: ...


class Controller(ABC):
    """Base class for controllers. A controller starts once per run and does not delay its end."""

    @abstractmethod
    def start(self, control: ControlPlane) -> None:
        """Set timers and watchers. This is called before any fault or workload starts."""

    def report(self) -> Report | None:
        """Describe what the controller has done so far."""
        return None


def active_faults(control: ControlPlane) -> dict[int, Outage]:
    """Return the unplanned outages that have begun and not ended, by number."""
    return {
        each.number: each.outage
        for each in control.outages
        if each.number is not None and each.ended_ps is None and not each.outage.planned
    }
