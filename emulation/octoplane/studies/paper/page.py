"""The folder that `octoplane paper` writes."""

import base64
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from octoplane.folders import folder
from octoplane.folders.claim import Claim, make_room
from octoplane.folders.manifest import recording
from octoplane.folders.recognition import trial_file_name
from octoplane.folders.run_folder import Copies
from octoplane.scenario.bundle import Bundle
from octoplane.studies.paper.experiment import Experiment, Outcomes, Row
from octoplane.views.plots.figure import new_figure, render_figure
from octoplane.views.web.document import fill

TABLE = "table.md"
DATA = "paper.json"


@contextmanager
def open_page(directory: Path, experiments: Sequence[Experiment]) -> Iterator["Page"]:
    """Makes room in the folder for a page of these experiments."""
    bundle = Bundle()
    scenarios = {
        trial_file_name(experiment.name, label): bundle.text(trial.document())
        for experiment in experiments
        for label, trial in experiment.trials.items()
        if trial.changes
    }
    copies = Copies.for_folder(directory, bundle.copies)
    plots = [f"{experiment.name}.png" for experiment in experiments]
    names = [DATA, TABLE, folder.REPORT, *plots, *scenarios, *copies.missing]
    make_room(directory, Claim("paper", names, copies.present))
    with recording(directory, "paper", names):
        copies.write(directory)
        yield Page(directory)


class Page:
    """It is rewritten after each experiment, so an interrupted suite keeps what it has."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._sections: list[dict[str, Any]] = []
        self._data: dict[str, Any] = {}

    def add(self, experiment: Experiment, outcomes: Outcomes) -> list[Row]:
        directory, rows = self._directory, experiment.rows(outcomes)
        figure = new_figure(10, 3.4)
        experiment.plot(figure, outcomes)
        png = render_figure(figure, "png")
        folder.write_whole(directory / f"{experiment.name}.png", png)
        self._sections.append(
            {
                "experiment": experiment,
                "rows": rows,
                "png": base64.b64encode(png).decode(),
                "scenarios": {label: self._scenario(experiment, label) for label in outcomes},
                "failed": [label for label, each in outcomes.items() if not each.result["ok"]],
            }
        )
        self._data[experiment.name] = {
            "rows": [asdict(row) for row in rows],
            "trials": {label: outcome.result for label, outcome in outcomes.items()},
        }
        folder.write_whole(directory / DATA, json.dumps({"version": 1, "experiments": self._data}))
        folder.write_whole(directory / TABLE, self._markdown())
        folder.write_whole(directory / folder.REPORT, self._html())
        return rows

    def _scenario(self, experiment: Experiment, label: str) -> str:
        """What `octoplane run` takes to repeat a trial. A changed scenario is written out."""
        trial = experiment.trials[label]
        if not trial.changes:
            return f"paper/{trial.scenario}"
        name = trial_file_name(experiment.name, label)
        folder.write_whole(self._directory / name, Bundle().text(trial.document()))
        return name

    def _markdown(self) -> str:
        lines = ["| Experiment | Published | Ours | Why they differ |", "|---|---|---|---|"]
        lines += [
            f"| {row.subject} | {row.published} | {row.ours} "
            f"| **{row.verdict}** (test: {row.criterion}). {row.why} |"
            for section in self._sections
            for row in section["rows"]
        ]
        return "\n".join(lines) + "\n"

    def _html(self) -> str:
        rows = [row for section in self._sections for row in section["rows"]]
        return fill("page.html", "octoplane.studies.paper", sections=self._sections, rows=rows)
