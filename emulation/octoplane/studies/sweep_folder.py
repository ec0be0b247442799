"""A sweep's folder: its table, its finished points, and a scenario for each combination."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from octoplane.folders.claim import Claim, make_room
from octoplane.folders.recognition import survey
from octoplane.folders.run_folder import Copies
from octoplane.folders.single_file import Inputs
from octoplane.records.manifest import recording
from octoplane.records.writing import write_whole
from octoplane.scenario.bundle import Bundle
from octoplane.scenario.document import Document
from octoplane.scenario.inputs import input_paths

FILE_NAME: Final = "sweep.csv"
POINTS: Final = "points"
_SCENARIOS: Final = "scenarios"
_POINT_FILES: Final = f"{'[0-9a-f]' * 20}.json"


def holds_a_sweep(folder: Path) -> bool:
    """Whether a sweep has written to the folder, so that another may go on there unforced."""
    return os.path.isdir(folder / POINTS) and (
        any((folder / POINTS).glob(_POINT_FILES))
        or any(entry.command == "sweep" for entry in survey(folder).files.values())
    )


class SweepFolder:
    """The files of one sweep. `scenarios` has the path of each document's standalone form.

    Each is named by its digest, so an extended sweep keeps those that its earlier points name.
    """

    def __init__(self, documents: Sequence[Document]) -> None:
        bundle = Bundle()
        texts = [bundle.text(document) for document in documents]
        self.scenarios = [
            f"{_SCENARIOS}/{hashlib.sha256(text.encode()).hexdigest()[:12]}.yaml" for text in texts
        ]
        self._texts = dict(zip(self.scenarios, texts, strict=True))
        self._sources = {f"{_SCENARIOS}/{name}": path for name, path in bundle.copies.items()}
        self._inputs = {path for document in documents for path in input_paths(document)}

    @contextmanager
    def recording(self, folder: Path) -> Iterator[None]:
        """Makes room, and writes the scenarios. The body writes the points and the table."""
        copies, inputs = Copies.for_folder(folder, self._sources), Inputs(self._inputs)
        # One of these scenarios may itself be what is swept.
        texts = {name: text for name, text in self._texts.items() if folder / name not in inputs}
        names = [FILE_NAME, *texts, *copies.missing]
        make_room(folder, Claim("sweep", names, self._inputs, extends=True))
        with recording(folder, "sweep", names):
            copies.write(folder)
            for name, text in texts.items():
                write_whole(folder / name, text)
            yield
