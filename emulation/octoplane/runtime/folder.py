"""The folder that a run writes."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from octoctl.errors import InputError, LabError

CAPTURE = "capture.pcapng"
REPORT = "report.html"
SCENARIO = "scenario.yaml"
OWN_FILES = ("result.json", "events.jsonl", CAPTURE, REPORT, SCENARIO)


def prepare_folder(wanted: Path | None, name: str, *, force: bool = False) -> Path:
    """With no folder given, a new one under `runs/`. `force` removes only a run's own files."""
    try:
        if wanted is None:
            return _new_folder(name)
        wanted.mkdir(parents=True, exist_ok=True)
        if any(wanted.iterdir()) and not force:
            raise InputError(f"{wanted} is not empty: choose another folder, or pass --force")
        for own in OWN_FILES:
            (wanted / own).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot use the folder {error.filename}: {error.strerror}") from None
    return wanted


def _new_folder(name: str) -> Path:
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{re.sub(r'[^0-9A-Za-z._-]+', '-', name)}"
    Path("runs").mkdir(exist_ok=True)
    for attempt in count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder
    raise AssertionError("unreachable")


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Turns a failed write, as on a full disk, into an error that says so."""
    try:
        yield
    except OSError as error:
        raise LabError(f"cannot write to {error.filename or folder}: {error.strerror}") from None


def write_whole(path: Path, text: str) -> None:
    """The file appears complete or not at all."""
    partial = path.with_name(f".{path.name}.partial")
    with writing_to(path):
        try:
            partial.write_text(text, encoding="utf-8")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def give_to_invoker(folder: Path) -> None:
    """Under sudo, hand a run's files to the user who asked for it."""
    uid, gid = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    if os.geteuid() == 0 and uid.isdigit() and gid.isdigit():
        runs = [folder.parent] if folder.parent == Path("runs") else []
        for path in (*runs, folder, *folder.rglob("*")):
            if path.lstat().st_uid == 0:
                os.lchown(path, int(uid), int(gid))
