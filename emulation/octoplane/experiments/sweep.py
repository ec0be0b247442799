"""A grid of settings and seeds, and its summary. Each finished point is a file, which is all
that it takes to resume."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from math import sqrt
from pathlib import Path
from statistics import fmean, stdev
from typing import Final, NamedTuple

from pydantic import BaseModel, FiniteFloat
from scipy.special import stdtrit

from octoplane.experiments.grid import Axis, Cell, make_grid
from octoplane.experiments.metrics import METRICS
from octoplane.experiments.point import Point, Record
from octoplane.runtime import folder
from octoplane.scenario.document import Document
from octoplane.scenario.model import MOST_SEED, Scenario
from octoplane.scenario.validation import validate

FILE_NAME: Final = "sweep.csv"
POINTS: Final = "points"


class Estimate(NamedTuple):
    """The interval is Student's, for the mean. One sample gives none."""

    n: int
    mean: float
    stdev: float | None = None
    ci95_low: float | None = None
    ci95_high: float | None = None


def estimate(samples: Sequence[float]) -> Estimate:
    count, mean = len(samples), fmean(samples)
    if count == 1:
        return Estimate(count, mean)
    spread = stdev(samples)
    margin = float(stdtrit(count - 1, 0.975)) * spread / sqrt(count)
    return Estimate(count, mean, spread, mean - margin, mean + margin)


class Summary(NamedTuple):
    """One cell. Only runs that were verified count towards its estimates."""

    cell: Cell
    runs: int
    errors: list[str]
    estimates: dict[str, Estimate]


class _Saved(BaseModel):
    metrics: dict[str, FiniteFloat]
    error: str | None


class Sweep:
    """Points are in order of cell, then seed. `records` has those that have run, by position."""

    def __init__(self, document: Document, axes: Sequence[Axis], seeds: int) -> None:
        self.axes = axes
        self.cells = make_grid(document, axes, seeds)
        first = validate(Scenario, document, document.data or {}).seed
        source = (document.name, document.text, str(document.directory))
        self.points = [
            Point(*source, cell.variant.document.data, (first + turn) % (MOST_SEED + 1))
            for cell in self.cells
            for turn in range(seeds)
        ]
        self.records: dict[int, Record] = {}
        self._seeds = seeds
        self._files = [f"{point.digest()}.json" for point in self.points]

    def resume(self, directory: Path) -> list[int]:
        """Take up the points that the folder holds. Returns the positions of the rest."""
        with folder.writing_to(directory):
            (directory / POINTS).mkdir(exist_ok=True)
        for position, name in enumerate(self._files):
            try:
                saved = _Saved.model_validate(json.loads((directory / POINTS / name).read_bytes()))
            except (OSError, ValueError):
                continue  # Absent or damaged: it runs again.
            self.records[position] = Record(saved.metrics, saved.error)
        return [position for position in range(len(self.points)) if position not in self.records]

    def keep(self, position: int, record: Record, directory: Path) -> None:
        self.records[position] = record
        if record.metrics is not None:
            point = self.points[position]
            saved = {"seed": point.seed, **record._asdict(), "scenario": point.keys}
            folder.write_whole(directory / POINTS / self._files[position], json.dumps(saved) + "\n")

    def summaries(self) -> Iterator[Summary]:
        for number, cell in enumerate(self.cells):
            positions = range(number * self._seeds, (number + 1) * self._seeds)
            records = [self.records[position] for position in positions if position in self.records]
            good = [record.metrics for record in records if record.metrics and not record.error]
            estimates = {
                metric.name: estimate(samples)
                for metric in METRICS
                if (samples := [each[metric.name] for each in good if metric.name in each])
            }
            errors = [record.error for record in records if record.error]
            yield Summary(cell, len(records), errors, estimates)

    def save(self, directory: Path) -> None:
        """A row for each cell and metric. A cell with no verified run has one row, with none."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        keys = [axis.key for axis in self.axes]
        writer.writerow([*keys, "metric", *Estimate._fields, "runs", "failed", "error", "notes"])
        for cell, runs, errors, estimates in self.summaries():
            facts = [runs, len(errors), errors[0] if errors else "", "; ".join(cell.variant.notes)]
            for name, figures in estimates.items():
                numbers = ["" if value is None else f"{value:.10g}" for value in figures]
                writer.writerow([*cell.settings, name, *numbers, *facts])
            if not estimates:
                writer.writerow([*cell.settings, "", 0, "", "", "", "", *facts])
        folder.write_whole(directory / FILE_NAME, text.getvalue())
        folder.give_to_invoker(directory)
