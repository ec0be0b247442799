"""The distances, ideal all-to-all load and parts of a torus."""

from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from itertools import product

import numpy as np

from octoctl.fabrics.torus.geometry import DIRECTIONS, Torus
from octoctl.model.errors import InputError

# Distances are counted chip by chip.
MAX_CHIPS = 1 << 24


@dataclass(frozen=True)
class TorusSize:
    """The figures that describe a torus of one shape.

    `histogram` counts the chips at each distance from any one, itself included.
    """

    torus: Torus
    histogram: tuple[int, ...]

    @property
    def links(self) -> int:
        return DIRECTIONS // 2 * self.torus.chips

    @property
    def diameter(self) -> int:
        return len(self.histogram) - 1

    @property
    def distance_sum(self) -> int:
        return sum(distance * count for distance, count in enumerate(self.histogram))

    @property
    def mean_distance(self) -> Fraction:
        return Fraction(self.distance_sum, self.torus.chips - 1)

    @property
    def all_to_all_load(self) -> Fraction:
        """The least that the busiest link can carry when every ordered pair sends one unit."""
        if self.torus.twisted:
            return Fraction(self.distance_sum, DIRECTIONS)
        # The distances round a ring sum to ⌊side²/4⌋, and it has two directions.
        chips = self.torus.chips
        return max(Fraction(chips // side * (side**2 // 4), 2) for side in self.torus.sides)

    def throughput_bps(self, link_rate_bps: int) -> float:
        """What each chip sends in an ideal all-to-all."""
        return float((self.torus.chips - 1) * link_rate_bps / self.all_to_all_load)


def size_torus(torus: Torus) -> TorusSize:
    if torus.chips > MAX_CHIPS:
        raise InputError(f"{torus.shape} has {torus.chips:,} chips, and the limit is {MAX_CHIPS:,}")
    wraps = product(*((0, 1) if d in torus.twisting else (0,) for d in range(3)))
    distances = reduce(np.minimum, (_distances(torus, wrapped) for wrapped in wraps))
    histogram = np.bincount(distances.ravel())
    return TorusSize(torus, tuple(histogram.tolist()))


def _distances(torus: Torus, wrapped: tuple[int, ...]) -> np.ndarray:
    """From chip 0 to each, for routes that wrap round just these twisting dimensions."""
    shift = min(torus.sides) * sum(wrapped)
    axes = []
    for dimension, side in enumerate(torus.sides):
        at = np.arange(side, dtype=np.int32)
        if dimension in torus.twisting:
            axes.append(side - at if wrapped[dimension] else at)
        else:
            axes.append(np.minimum((at + shift) % side, -(at + shift) % side))
    return reduce(np.add.outer, axes)
