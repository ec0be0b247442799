"""Translation symmetry, which lets a few sources stand for all."""

from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property

from octoctl.fabrics.torus.geometry import DIRECTIONS, Torus


@dataclass(frozen=True)
class Symmetry:
    """Chips whose coordinates agree modulo `period` route alike. With None, no two do."""

    torus: Torus
    period: int | None

    @classmethod
    def of(cls, torus: Torus, dead: Set[int]) -> "Symmetry":
        """The shortest period under which the dead links repeat."""
        for period in range(1, min(torus.sides) + 1):
            if all(side % period == 0 for side in torus.sides):
                symmetry = cls(torus, period)
                classes = {symmetry.link_class(link) for link in dead}
                if len(classes) * torus.chips == len(dead) * period**3:
                    return symmetry
        return cls(torus, None)

    @cached_property
    def sources(self) -> list[int]:
        """One chip of each class."""
        return sorted({self.representative(chip) for chip in range(self.torus.chips)})

    @property
    def link_classes(self) -> int:
        return DIRECTIONS * len(self.sources)

    def representative(self, chip: int) -> int:
        if self.period is None:
            return chip
        return self.torus.chip([at % self.period for at in self.torus.points[chip]])

    def link_class(self, link: int) -> int:
        return self._first_class[link // DIRECTIONS] + link % DIRECTIONS

    @cached_property
    def _first_class(self) -> list[int]:
        numbers = {chip: DIRECTIONS * number for number, chip in enumerate(self.sources)}
        return [numbers[self.representative(chip)] for chip in range(self.torus.chips)]
