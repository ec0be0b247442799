"""Decides when the emulator may leave out rounds of probes, on virtual time.

A second of idle time holds some 200,000 rounds, and each would tell the same as the last. This is
the emulator's short cut, so it may look at the faults. It passes nothing to the inference.
"""

from collections.abc import Iterable, Mapping

from octoctl.control.clustermapper.inference import Inference, Loop
from octoctl.control.plane import ControlPlane
from octoctl.model.outage import ScheduledOutage

# Each loop through a fault has lost about this many probes before the fault is given up on, and
# a finding's loss has been measured over this many rounds.
_SETTLING_ROUNDS = 64


class FastForward:
    def __init__(
        self, control: ControlPlane, inference: Inference, wires: Mapping[Loop, Iterable[int]]
    ) -> None:
        """`wires` are those that each loop crosses."""
        self._control = control
        self._inference = inference
        self._loops: dict[int, set[Loop]] = {}
        for loop, crossed in wires.items():
            for wire in crossed:
                self._loops.setdefault(wire, set()).add(loop)
        # For each outage that stands and that probes cross: its loss, and their loops.
        self._faulty: dict[int | None, tuple[float, set[Loop]]] = {}
        self._steady_rounds = 0
        self._look_again_ps = 0
        control.outage_watchers.append(self._on_outage)

    def spare_ps(self, rounds: int, *, news: bool) -> int:
        """Take note of a report, and return for how long further ones could tell nothing new."""
        self._steady_rounds = 0 if news else self._steady_rounds + rounds
        control = self._control
        if control.now_ps < self._look_again_ps or not self._is_settled():
            return 0
        self._look_again_ps = control.idle_until_ps()
        return self._look_again_ps - control.now_ps

    def _on_outage(self, scheduled: ScheduledOutage) -> None:
        outage = scheduled.outage
        if loops := {loop for wire in outage.wires for loop in self._loops.get(wire.index, ())}:
            self._steady_rounds = 0
            if scheduled.ended_ps is None and outage.loss:
                self._faulty[scheduled.number] = outage.loss, loops
            else:
                self._faulty.pop(scheduled.number, None)

    def _is_settled(self) -> bool:
        if self._steady_rounds < _SETTLING_ROUNDS:
            return False
        accused = self._inference.accused_loops()
        if not self._faulty:
            return not accused and not self._inference.has_evidence
        faulty = set[Loop]().union(*(loops for _, loops in self._faulty.values()))
        explained = set[Loop]().union(*accused)
        # No finding is about to be cleared, and no fault is about to be found.
        return all(loops & faulty for loops in accused) and all(
            loops <= explained or self._steady_rounds * loss >= _SETTLING_ROUNDS
            for loss, loops in self._faulty.values()
        )
