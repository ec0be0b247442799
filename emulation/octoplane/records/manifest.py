"""A folder's manifest: the list of the files that Octoplane wrote there, with their digests."""

import json
import logging
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from octoplane.digest import file_digest
from octoplane.records.files import MANIFEST
from octoplane.records.writing import give_to_invoker, is_inside, write_whole, writing_to

_log = logging.getLogger(__name__)

# `up` and the Python API count as `run`.
Command = Literal["run", "compare", "sweep", "paper"]


class Entry(BaseModel, frozen=True):
    """One file. It has no digest while it is being written, or if its writer was killed."""

    command: Command
    sha256: str | None = None


class Manifest(BaseModel):
    """The files by their paths in the folder. `scenario` is the one that repeats the folder's
    run, and `folders` are a comparison's run folders, which have manifests of their own."""

    version: Literal[1] = 1
    scenario: str | None = None
    files: dict[str, Entry] = {}
    folders: list[str] = []

    def owns(self, folder: Path, name: str) -> bool:
        """Whether the file is there, just as Octoplane wrote it."""
        entry = self.files.get(name)
        if entry is None or not is_plain_file(folder, name):
            return False
        return entry.sha256 is None or entry.sha256 == file_digest(folder / name)


def is_plain_file(folder: Path, name: str) -> bool:
    """Whether the name is a regular file inside the folder. Octoplane makes no links."""
    path = folder / name
    return os.path.isfile(path) and not path.is_symlink() and is_inside(folder, name)


def read_manifest(folder: Path) -> Manifest | None:
    """Returns None if the folder has no manifest, or one that cannot be read."""
    try:
        return Manifest.model_validate(json.loads((folder / MANIFEST).read_bytes()))
    except (OSError, ValueError):
        return None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_whole(folder / MANIFEST, json.dumps(manifest.model_dump(), indent=1) + "\n")


@contextmanager
def recording(
    folder: Path, command: Command, names: Collection[str], scenario: str | None = None
) -> Iterator[None]:
    """Lists the files that the body may write. However it ends, those that it did write get
    their digests, and under sudo go to the user."""
    manifest = read_manifest(folder) or Manifest()
    manifest.files |= dict.fromkeys(names, Entry(command=command))
    manifest.scenario = scenario or manifest.scenario
    write_manifest(folder, manifest)
    try:
        yield
    finally:
        # The body may have recorded more.
        manifest = read_manifest(folder) or manifest
        for name in names:
            manifest.files.pop(name, None)
            if is_plain_file(folder, name):
                manifest.files[name] = Entry(command=command, sha256=file_digest(folder / name))
                _log.info("wrote %s", folder / name)
                with writing_to(folder):
                    give_to_invoker(folder / name)
        write_manifest(folder, manifest)
