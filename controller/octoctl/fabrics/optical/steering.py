"""ACTINA: when to move a GPU's bandwidth between tensor, data and pipeline parallelism.

A configuration gives each domain a share of the bandwidth. Changing it takes `reconfig`, of
which the compute before an operation hides as much as it lasts. The first one is free.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Shares = Mapping[str, float]

DOMAINS = ("tp", "dp", "pp")


class Operation(NamedTuple):
    """One communication operation of a training step.

    `volume` is what one GPU sends, after computing for `gap`.
    """

    domain: str
    volume: float
    gap: float = 0.0


class Segment(NamedTuple):
    """A configuration, and the position of the first operation that runs under it."""

    start: int
    shares: Shares


class Steered(NamedTuple):
    """The outcome of a steering strategy.

    `time` is communication and exposed reconfiguration. It leaves the compute gaps out.
    """

    time: float
    segments: list[Segment]


@dataclass(frozen=True)
class Steering:
    """Divides a GPU's bandwidth among the parallelism domains.

    `caps` has the largest share that the topology lets a domain take, where that is below 1.
    """

    bandwidth: float
    reconfig: float
    domains: Sequence[str] = DOMAINS
    caps: Shares = field(default_factory=dict)

    def exposed(self, operation: Operation) -> float:
        return max(0.0, self.reconfig - operation.gap)

    def duration(self, operation: Operation, shares: Shares) -> float:
        rate = shares[operation.domain] * self.bandwidth
        return operation.volume / rate if rate else math.inf if operation.volume else 0.0

    def fixed(self, operations: Sequence[Operation], shares: Shares) -> Steered:
        return Steered(sum(self.duration(op, shares) for op in operations), [Segment(0, shares)])

    def one_shot(self, operations: Sequence[Operation]) -> Steered:
        """One configuration for good, with shares as the square roots of the domains' volumes."""
        return self.fixed(operations, self._named(self._totals(operations)[-1]))

    def favouring(self, domain: str, min_share: float) -> Shares:
        """Every other domain keeps `min_share`, and splits what a cap keeps from this one."""
        others = len(self.domains) - 1
        most = min(1 - others * min_share, self.caps.get(domain, 1.0))
        rest = (1 - most) / max(1, others)
        return {
            name: most if name == domain else min(rest, self.caps.get(name, 1.0))
            for name in self.domains
        }

    def pays(self, operation: Operation, old: Shares, new: Shares, threshold: float = 0.0) -> bool:
        changed = self.duration(operation, new) + self.exposed(operation)
        return self.duration(operation, old) - changed > threshold

    def real_time(
        self, operations: Sequence[Operation], min_share: float, threshold: float = 0.0
    ) -> Steered:
        """Favour each operation's domain if that gains more than `threshold` on it alone."""
        candidates = {domain: self.favouring(domain, min_share) for domain in self.domains}
        time = 0.0
        segments = [Segment(0, candidates[first.domain]) for first in operations[:1]]
        for position, operation in enumerate(operations):
            new = candidates[operation.domain]
            if self.pays(operation, segments[-1].shares, new, threshold):
                segments.append(Segment(position, new))
                time += self.exposed(operation)
            time += self.duration(operation, segments[-1].shares)
        return Steered(time, segments)

    def pre_planned(self, operations: Sequence[Operation]) -> Steered:
        """The best cut into segments that each run one-shot, by dynamic programming."""
        totals = self._totals(operations)
        entry = np.array([0.0, *map(self.exposed, operations[1:])])
        best = np.zeros(len(totals))
        starts = [0]
        for end in range(1, len(totals)):
            volumes = totals[end] - totals[:end]
            shares = np.where(volumes > 0, self._split(volumes), 1.0)
            times = best[:end] + entry[:end] + (volumes / shares).sum(axis=1) / self.bandwidth
            best[end] = times.min()
            # Of equal plans, take the one that reconfigures least, whatever the rounding.
            starts.append(int(np.argmax(times <= best[end] * (1 + 1e-12))))
        segments, end = [], len(operations)
        while end:
            segments.append(Segment(starts[end], self._named(totals[end] - totals[starts[end]])))
            end = starts[end]
        return Steered(float(best[-1]), segments[::-1])

    def _totals(self, operations: Sequence[Operation]) -> Floats:
        """Row n has each domain's volume in the first n operations."""
        volumes = np.zeros((len(operations) + 1, len(self.domains)))
        for row, operation in enumerate(operations, start=1):
            volumes[row, self.domains.index(operation.domain)] = operation.volume
        return volumes.cumsum(axis=0)

    def _named(self, volumes: Floats) -> Shares:
        return dict(zip(self.domains, self._split(volumes[None])[0].tolist(), strict=True))

    def _split(self, volumes: Floats) -> Floats:
        """Square-root shares for each row. What a cap refuses goes to the other domains."""
        caps = np.array([self.caps.get(domain, 1.0) for domain in self.domains])
        roots, capped = np.sqrt(volumes), np.zeros(volumes.shape, dtype=bool)
        while True:
            room = 1 - (caps * capped).sum(axis=1, keepdims=True)
            weight = (roots * ~capped).sum(axis=1, keepdims=True)
            shares = np.where(capped, caps, room * roots / np.where(weight > 0, weight, 1.0))
            if not (over := shares > caps).any():
                return shares
            capped |= over
