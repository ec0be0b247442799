"""A `ControlPlane` with a clock and no packets, for testing controllers without a lab."""

from collections import Counter
from heapq import heappop, heappush
from itertools import count
from types import SimpleNamespace
from unittest.mock import create_autospec

from octoctl.control.denylist import Denylist
from octoctl.control.nic import EvControl, ManagedNic
from octoctl.control.plane import FaultAccounts, active_faults
from octoctl.model.outage import ScheduledOutage
from octoctl.model.units import US


def fake_nic():
    """It records its calls, and refuses any that the protocols lack."""
    evs = create_autospec(EvControl, instance=True)
    evs.take_loop_losses.return_value = 0, Counter()
    evs.progress.return_value = {}
    return SimpleNamespace(evs=evs, deny_port=create_autospec(ManagedNic, instance=True).deny_port)


class FakePlane:
    def __init__(self, fabric, *controllers, has_evs=True):
        self.fabric = fabric
        self.transport = SimpleNamespace(has_evs=has_evs, mtu=4096, frame_bytes=4238)
        self.nics = [fake_nic() for _ in fabric.nics]
        self.tracker = create_autospec(FaultAccounts, instance=True)
        self.channels, self.outages, self.forecast = [], [], []
        self.outage_watchers, self.connect_watchers = [], []
        self.denylist = Denylist(fabric, self.nics, self.channels, lambda pairs: None)
        self.now_ps = 0
        self.events, self.writes = [], []
        self._timers, self._serial = [], count()
        for controller in controllers:
            controller.start(self)

    def at(self, time_ps, action):
        heappush(self._timers, (max(time_ps, self.now_ps), next(self._serial), action))

    def idle_until_ps(self):
        return self.now_ps

    def round_trip_ps(self, src, dst):
        return 8 * US

    def write_entries(self, switch, entries, kind):
        self.writes.append((self.now_ps, switch))

    def schedule(self, outage):
        """It begins at once."""
        self.outages.append(scheduled := ScheduledOutage(outage, len(self.outages)))
        self._tell(scheduled)
        if outage.for_ps is not None:
            self.at(self.now_ps + outage.for_ps, lambda: self.repair(scheduled))
        return scheduled

    def repair(self, scheduled):
        scheduled.ended_ps = self.now_ps
        self._tell(scheduled)

    def rewire(self, ends):
        for index, end in ends.items():
            self.fabric.rewire(index, end)
        self.on_paths_changed()

    def on_paths_changed(self):
        self.denylist.on_paths_changed()

    def emit(self, event):
        self.events.append(event)

    # The rest is for tests.

    def run(self, until_ps):
        while self._timers and self._timers[0][0] <= until_ps:
            self.now_ps, _, action = heappop(self._timers)
            action()
        self.now_ps = until_ps

    def connect(self, channel):
        self.channels.append(channel)
        self.denylist.on_connect(channel)
        for watcher in self.connect_watchers:
            watcher(channel)

    def dead_wires(self):
        return {wire for outage in active_faults(self).values() for wire in outage.wires}

    def _tell(self, scheduled):
        for watcher in self.outage_watchers:
            watcher(scheduled)
