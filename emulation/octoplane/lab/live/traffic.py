"""Loops each entry of a workload: when a round ends it is verified, and the next begins."""

import random
from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from octoplane.nic.events import Completed
from octoplane.nic.memory import Region
from octoplane.runtime.runtime import Channel, OnCompleted, Runtime
from octoplane.scenario.plan import Plan
from octoplane.scenario.workloads import Setting, WorkloadSpec
from octoplane.workloads.base import Flow, Workload

_RECENT_FLOWS = 1000
# What a replay can hold within a scenario's limit on values.
MAX_RECORDED_FLOWS = 40_000


class _Lender:
    """The runtime as one entry's rounds see it. Each round gets the QPs of the one before, so
    what they have learnt about paths carries over, as in a job that keeps its connections."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._channels: dict[tuple[int, int], list[Channel]] = {}
        self._lent: Counter[tuple[int, int]] = Counter()
        self._keys: dict[int, list[int]] = {}
        self.writes_in_flight = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._runtime, name)

    def connect(self, src: int, dst: int, *args: Any, **kwargs: Any) -> Channel:
        channels, turn = self._channels.setdefault((src, dst), []), self._lent[src, dst]
        self._lent[src, dst] += 1
        if turn == len(channels):
            channels.append(self._runtime.connect(src, dst, *args, **kwargs))
        return channels[turn]

    def register(self, nic: int, make: Callable[[], Region]) -> int:
        self._keys.setdefault(nic, []).append(key := self._runtime.register(nic, make))
        return key

    def write(
        self, channel: Channel, source: tuple[int, int], target: tuple[int, int], length: int,
        on_written: OnCompleted, immediate: int | None = None,
    ) -> None:  # fmt: skip
        def counted(completed: Completed) -> None:
            self.writes_in_flight -= 1
            on_written(completed)

        self.writes_in_flight += 1
        self._runtime.write(channel, source, target, length, counted, immediate)

    def take_back(self, *, failed: bool) -> None:
        """Release a round's memory. After a failure its QPs go too: one in error stays so."""
        runtime = self._runtime
        for nic, keys in self._keys.items():
            runtime.nics[nic].deregister(keys)
        self._keys.clear()
        self._lent.clear()
        if not failed:
            return
        channels = [channel for each in self._channels.values() for channel in each]
        self._channels.clear()
        runtime.disconnect(channels)
        for channel in channels:
            src, dst = (runtime.fabric.nics[nic] for nic in channel.pair)
            runtime.log.add(runtime.now_ps, "disconnect", src=src, dst=dst, src_qp=channel.src_qp)


class Loop:
    """One entry. Every round draws the same random numbers, so a permutation keeps its pairs."""

    def __init__(self, runtime: Runtime, spec: WorkloadSpec, setting: Setting) -> None:
        self._spec = spec
        self._directory = setting.directory
        self._draws = setting.rng.getstate()
        self._lender = _Lender(runtime)
        self._runtime = cast(Runtime, self._lender)
        self.workload = spec.build(setting)
        self.workload.prepare(self._runtime)
        self.starts_ps = [spec.at]

    @property
    def done(self) -> bool:
        return self.workload.done and not self._lender.writes_in_flight

    def verify(self, directory: Path | None) -> list[Flow]:
        self.workload.verify(self._runtime, directory)
        self._lender.take_back(failed=not all(flow.verified for flow in self.workload.flows))
        return self.workload.flows

    def again(self, at_ps: int) -> None:
        rng = random.Random()
        rng.setstate(self._draws)
        setting = Setting(self._runtime.fabric, self._directory, rng)
        self.workload = self._spec.model_copy(update={"at": at_ps}).build(setting)
        forecast = self._runtime.forecast
        planned = len(forecast)
        self.workload.prepare(self._runtime)
        # Only the first round's forecast is planned for, and the rest would pile up.
        del forecast[planned:]


class Traffic(Workload):
    """All the loops. `flows` holds the latest to have ended, and the totals cover them all."""

    def __init__(self, plan: Plan, scenario_directory: Path, out: Path | None) -> None:
        self._plan = plan
        self._scenario_directory = scenario_directory
        self._out = out
        self._recent: deque[Flow] = deque(maxlen=_RECENT_FLOWS)
        self._recorded_flows = 0
        self.loops: list[Loop] = []
        self.flows = []
        self.rounds = self.bytes_verified = self.flows_failed = self.flows_corrupt = 0
        self.last_error: str | None = None
        self._warnings: dict[Loop, list[str]] = {}
        # When rounds stopped being recorded for a replay, if they have.
        self.recorded_until_ps: int | None = None

    def prepare(self, runtime: Runtime) -> None:
        rng = random.Random(f"workload {self._plan.lab_config.seed}")
        setting = Setting(runtime.fabric, self._scenario_directory, rng)
        self.loops = [Loop(runtime, spec, setting) for spec in self._plan.scenario.workload]

    @property
    def done(self) -> bool:
        """Whether some round has ended, and `turn_over` is due."""
        return any(loop.done for loop in self.loops)

    def turn_over(self, runtime: Runtime) -> None:
        for loop in self.loops:
            if loop.done:
                self._count(loop.verify(self._out))
                self._warnings[loop] = loop.workload.warnings()
                loop.again(at_ps := runtime.now_ps)
                self._recorded_flows += max(1, len(loop.workload.flows))
                if self._recorded_flows <= MAX_RECORDED_FLOWS:
                    loop.starts_ps.append(at_ps)
                elif self.recorded_until_ps is None:
                    self.recorded_until_ps = at_ps

    def verify(self, runtime: Runtime, directory: Path | None) -> None:
        """Rounds are verified as they end. One that is under way counts for nothing."""
        self.flows = list(self._recent)

    def warnings(self) -> list[str]:
        """Those of each entry's latest round."""
        return [warning for each in self._warnings.values() for warning in each]

    def _count(self, flows: list[Flow]) -> None:
        self.rounds += 1
        self._recent += flows
        for flow in flows:
            if flow.verified:
                self.bytes_verified += flow.bytes
                continue
            self.flows_failed += 1
            self.flows_corrupt += flow.finish_ps is not None
            self.last_error = f"nic{flow.src} > nic{flow.dst}: {flow.error or 'not verified'}"
