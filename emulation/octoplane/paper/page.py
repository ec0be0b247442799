"""The folder that `octoplane paper` writes."""

import base64
import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from octoplane.optical.figure import new_figure, save_figure
from octoplane.paper.experiment import Experiment, Outcomes, Row
from octoplane.runtime import folder
from octoplane.web.document import fill

TABLE = "table.md"
DATA = "paper.json"


class Page:
    """It is rewritten after each experiment, so an interrupted suite keeps what it has."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._sections: list[dict[str, Any]] = []
        self._data: dict[str, Any] = {}

    def add(self, experiment: Experiment, outcomes: Outcomes) -> list[Row]:
        directory, rows = self._directory, experiment.rows(outcomes)
        figure, plot = new_figure(10, 3.4), directory / f"{experiment.name}.png"
        experiment.plot(figure, outcomes)
        save_figure(figure, plot)
        self._sections.append(
            {
                "experiment": experiment,
                "rows": rows,
                "png": base64.b64encode(plot.read_bytes()).decode(),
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
        folder.give_to_invoker(directory)
        return rows

    def _scenario(self, experiment: Experiment, label: str) -> str:
        """What `octoplane run` takes to repeat a trial. A changed scenario is written out."""
        trial = experiment.trials[label]
        if not trial.changes:
            return f"paper/{trial.scenario}"
        name = f"{experiment.name}-{re.sub(r'[^0-9a-z.]+', '-', label.lower())}.yaml"
        folder.write_whole(self._directory / name, trial.document().text)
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
        return fill("page.html", "octoplane.paper", sections=self._sections, rows=rows)
