"""Making an output folder, and writing files into it."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from octoctl.model.errors import InputError, LabError

CAPTURE = "capture.pcapng"
MANIFEST = ".octoplane.json"
REPORT = "report.html"
SCENARIO = "scenario.yaml"
OWN_FILES = ("result.json", "events.jsonl", CAPTURE, REPORT, SCENARIO, MANIFEST)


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


def make_folders(folder: Path) -> None:
    """Makes a folder and its missing parents. Under sudo, the user gets those that are new."""
    missing = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    for path in reversed(missing):
        # By now `new/..` exists, and is not ours to give.
        if not os.path.lexists(path):
            path.mkdir(exist_ok=True)
            give_to_invoker(path)


def is_inside(folder: Path, name: str | Path) -> bool:
    """Whether the name stays in the folder, once `..` and symbolic links are followed."""
    return Path(os.path.realpath(folder / name)).is_relative_to(os.path.realpath(folder))


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Turns a failed write, as on a full disk, into an error that says so."""
    try:
        yield
    except OSError as error:
        raise LabError(f"cannot write to {error.filename or folder}: {error.strerror}") from None


def partial_of(path: Path) -> Path:
    """The hidden name that a file has until it is whole."""
    return path.with_name(f".{path.name[:60]}.partial")


def write_whole(path: Path, content: str | bytes) -> None:
    """Writes a file that appears complete or not at all. Text is written as UTF-8."""
    partial = partial_of(path)
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    with writing_to(path):
        make_folders(path.parent)
        try:
            partial.write_bytes(data)
            give_to_invoker(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def give_to_invoker(path: Path) -> None:
    """Under sudo, hands one new file or folder to the user who asked for it."""
    uid, gid = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    if os.geteuid() == 0 and uid.isdigit() and gid.isdigit() and path.lstat().st_uid == 0:
        os.lchown(path, int(uid), int(gid))
