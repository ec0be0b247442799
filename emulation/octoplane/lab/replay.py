"""Runs a `virtual` scenario again for its capture, which goes through a pipe, not to disk."""

import multiprocessing
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

from octoctl.model.errors import InputError, OctoplaneError
from octoplane.lab.run import RunOptions, run_plan
from octoplane.records.event_log import read_events
from octoplane.records.files import CAPTURE
from octoplane.scenario.bundle import INPUTS
from octoplane.scenario.catalogue import scenario_in
from octoplane.scenario.document import MAX_BYTES, Document
from octoplane.scenario.model import Scenario
from octoplane.scenario.plan import Plan, make_plan
from octoplane.scenario.text import read_text
from octoplane.scenario.validation import validate
from octoplane.views.explain.explanation import CannotReplay
from octoplane.views.explain.pcapng import Sighting, read_capture


def replay(directory: Path, seed: int) -> Iterator[Sighting]:
    """Yields the frames of the run in a folder.

    Raises `CannotReplay`, as late as after the last frame, unless the events repeat.
    """
    plan = _plan(directory, seed)
    with tempfile.TemporaryDirectory(prefix="octoplane-replay-") as name:
        scratch = Path(name)
        reading, writing = os.pipe()
        (scratch / CAPTURE).symlink_to(f"/dev/fd/{writing}")
        child = multiprocessing.get_context("fork").Process(
            target=_run, args=(plan, scratch, reading)
        )
        child.start()
        os.close(writing)
        try:
            with open(reading, "rb") as pipe, suppress(InputError):
                yield from read_capture(pipe, "the replay")
            child.join()
        finally:
            child.kill()
            child.join()
        if child.exitcode:
            raise CannotReplay("the replay did not finish")
        if any(a != b for a, b in zip_longest(read_events(directory), read_events(scratch))):
            raise CannotReplay(
                "a replay gave other events, as it does after --p4, a script, "
                "or a change of release or of a file that the scenario names"
            )


def _plan(directory: Path, seed: int) -> Plan:
    path, has_copies = scenario_in(directory), (directory / INPUTS).is_dir()
    # A folder from the first release has no copies of the files that its scenario names.
    base = directory.absolute() if has_copies else Path.cwd()
    try:
        document = Document(read_text(path, MAX_BYTES), str(path), base)
        scenario = validate(Scenario, document, document.data or {})
    except InputError as error:
        raise CannotReplay(f"it cannot be replayed ({error})") from None
    # A run folder may come from anyone, and reading it must not run their code.
    if scenario.transport.runs_user_code:
        raise CannotReplay("it is not replayed, since that would run the scenario's plugins")
    try:
        return make_plan(document, seed=seed)
    except InputError as error:
        place = "the run's" if has_copies else "the current"
        hint = f"files that a scenario names are looked for in {place} folder"
        raise CannotReplay(f"it cannot be replayed ({error}; {hint})") from None


def _run(plan: Plan, scratch: Path, reading: int) -> None:
    os.close(reading)
    try:
        run_plan(plan, RunOptions(capture=True, directory=scratch))
    except (OctoplaneError, KeyboardInterrupt):
        sys.exit(1)
