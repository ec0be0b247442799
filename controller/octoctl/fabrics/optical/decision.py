"""Whether a hybrid fabric should change its circuits, given the demand that is left."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from octoctl.fabrics.optical.matching import Matrix
from octoctl.fabrics.optical.schedule import Circuit, Slot, Switching
from octoctl.fabrics.optical.schedulers import Scheduler


class Decision(NamedTuple):
    """The circuit scheduler's next step.

    `slot` is what to set up next, or None to leave the circuits alone. `finish` is when the demand
    is predicted to end, counted from when it is ready.
    """

    slot: Slot | None
    finish: int


def held_finish(demand: Matrix, circuits: Sequence[Circuit], share: float, lit: int = 0) -> int:
    """When demand ends if these circuits carry data from `lit` on, and packets from the start."""
    on_circuits = np.zeros_like(demand)
    for circuit in circuits:
        on_circuits[circuit] = demand[circuit]
    finish = float(lit)
    for axis in (0, 1):
        whole, rest = demand.sum(axis=axis), (demand - on_circuits).sum(axis=axis)
        both = np.minimum(whole / share, (whole + lit) / (1 + share))
        finish = max(finish, rest.max() / share, both.max())
    return round(finish)


def decide(
    demand: Matrix,
    current: Sequence[Circuit],
    scheduler: Scheduler,
    switching: Switching,
    *,
    lead: int = 0,
    failed: Sequence[int] = (),
) -> Decision:
    """Schedule the demand, and take the first slot if some number of slots beats staying put.

    The demand is ready only after `lead`, which hides that much darkness. The senders in
    `failed` have no working circuit.
    """
    share, left = switching.packet_share, demand.copy()
    # They would decide the finish whatever was done, and so deny the others their circuits.
    left[list(failed)] = 0
    stranded = held_finish(demand - left, (), share)
    best = Decision(None, held_finish(left, current, share))
    slots = scheduler(left, switching).slots
    kept = not slots or set(slots[0].circuits) <= set(current)
    lit = 0 if kept else max(0, switching.dark - lead)
    for slot in slots:
        if (finish := held_finish(left, slot.circuits, share, lit)) < best.finish:
            best = Decision(slots[0], finish)
        for circuit, served in zip(slot.circuits, slot.served, strict=True):
            left[circuit] -= served
        lit += slot.duration + switching.dark
    return Decision(best.slot, max(best.finish, stranded))


def completed(wanted: Sequence[Circuit], current: Sequence[int]) -> list[int]:
    """Each sender's receiver: `wanted`, and otherwise as much of `current` as can stay."""
    receivers = dict(wanted)
    free = set(range(len(current))) - set(receivers.values())
    for sender, receiver in enumerate(current):
        if sender not in receivers and receiver in free:
            receivers[sender] = receiver
            free.remove(receiver)
    spare = iter(sorted(free))
    return [receivers[n] if n in receivers else next(spare) for n in range(len(current))]
