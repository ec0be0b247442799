"""Makes room in a folder for a command's files: the rule of `--force`.

Only a file that Octoplane wrote, that has not changed since, and that the command does not read,
is ever removed. Anything else in the way is refused before the folder is touched.
"""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from octoctl.model.errors import InputError
from octoplane.folders.recognition import survey
from octoplane.folders.single_file import Inputs
from octoplane.records.files import MANIFEST
from octoplane.records.manifest import Command, Manifest, write_manifest
from octoplane.records.writing import is_inside, make_folders, partial_of, writing_to


@dataclass(frozen=True)
class Claim:
    """The files that a command may write in a folder, and its claims on folders inside it.

    What the same command wrote there before is removed too, so that none of it passes for new,
    unless this one `extends` it.
    """

    command: Command
    names: Collection[str] = ()
    inputs: Collection[Path] = ()
    folders: Mapping[str, "Claim"] = field(default_factory=dict)
    extends: bool = False

    def all_inputs(self) -> Iterator[Path]:
        yield from self.inputs
        for claim in self.folders.values():
            yield from claim.all_inputs()


@dataclass(frozen=True)
class _Clearance:
    """What is to be removed from one folder."""

    folder: Path
    claim: Claim
    manifest: Manifest
    names: set[str]


def make_room(folder: Path, claim: Claim) -> None:
    """Afterwards no claimed name exists, and each claimed folder does."""
    clearances = list(_clearances(folder, claim, Inputs(claim.all_inputs())))
    with writing_to(folder):
        for clearance in clearances:
            _clear(clearance)
        for clearance in clearances[1:]:
            if not clearance.claim.names and not clearance.manifest.files:
                (clearance.folder / MANIFEST).unlink()
                _remove_if_empty(clearance.folder)


def _clearances(folder: Path, claim: Claim, inputs: Inputs) -> Iterator[_Clearance]:
    manifest = survey(folder)
    earlier = [name for name, entry in manifest.files.items() if entry.command == claim.command]
    removable = {
        name
        for name in {*claim.names, *(() if claim.extends else earlier)}
        if folder / name not in inputs and manifest.owns(folder, name)
    }
    for name in (*claim.names, *claim.folders):
        _require_way(folder, name, removable, is_folder=name in claim.folders)
    for name in claim.names:
        if name not in removable and os.path.lexists(folder / name):
            raise _refusal(folder / name, inputs, listed=name in manifest.files)
    yield _Clearance(folder, claim, manifest, removable)
    if claim.command == "compare":
        stale = {name: Claim("run") for name in manifest.folders if _is_child(folder, name)}
        for name, inner in {**stale, **claim.folders}.items():
            yield from _clearances(folder / name, inner, inputs)


def _is_child(folder: Path, name: str) -> bool:
    return os.path.isdir(folder / name) and (folder / name).resolve().parent == folder.resolve()


def _require_way(folder: Path, name: str, removable: set[str], *, is_folder: bool) -> None:
    """Requires each parent folder of a name to lie inside this folder, or to be free to make."""
    for part in [Path(name)] * is_folder + list(Path(name).parents)[:-1]:
        path = folder / part
        if not is_inside(folder, part):
            raise InputError(f"{path} leads out of {folder} by a symbolic link; remove it")
        if os.path.lexists(path) and not path.is_dir() and part.as_posix() not in removable:
            raise InputError(f"{path} must be a folder: move it, or choose another --out")


def _refusal(path: Path, inputs: Inputs, *, listed: bool) -> InputError:
    if path in inputs:
        return InputError(f"{path} is an input, and is never replaced: choose another --out")
    why = "has changed since Octoplane wrote it" if listed else "was not written by Octoplane"
    return InputError(f"{path} {why}, so it is not replaced: move it, or choose another --out")


def _clear(clearance: _Clearance) -> None:
    folder, claim, manifest = clearance.folder, clearance.claim, clearance.manifest
    for name in clearance.names:
        (folder / name).unlink(missing_ok=True)
        for parent in list(Path(name).parents)[:-1]:
            _remove_if_empty(folder / parent)
    make_folders(folder)
    for name in (*claim.names, MANIFEST):
        with suppress(OSError):
            partial_of(folder / name).unlink()
    manifest.files = {
        name: entry for name, entry in manifest.files.items() if os.path.lexists(folder / name)
    }
    if claim.command == "compare":
        manifest.folders = list(claim.folders)
    write_manifest(folder, manifest)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
