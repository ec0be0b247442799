"""Chooses and makes the output folder of a command."""

import re
import time
from itertools import count
from pathlib import Path

from octoctl.model.errors import InputError
from octoplane.records.files import MANIFEST
from octoplane.records.writing import give_to_invoker, make_folders


def prepare_folder(wanted: Path | None, name: str, *, force: bool = False) -> Path:
    """Returns `wanted`, which must be empty unless `force` is set, or else a new folder under
    `runs/`. It removes nothing: see `claim.make_room`."""
    try:
        if wanted is None:
            return _new_folder(name)
        make_folders(wanted)
        # `rm DIR/*` leaves the manifest behind.
        if any(path.name != MANIFEST for path in wanted.iterdir()) and not force:
            raise InputError(f"{wanted} is not empty: choose another folder, or pass --force")
    except OSError as error:
        raise InputError(f"cannot use the folder {error.filename}: {error.strerror}") from None
    return wanted


def _new_folder(name: str) -> Path:
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{re.sub(r'[^0-9A-Za-z._-]+', '-', name)[:100]}"
    make_folders(Path("runs"))
    for attempt in count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        give_to_invoker(folder)
        return folder
    raise AssertionError("unreachable")
