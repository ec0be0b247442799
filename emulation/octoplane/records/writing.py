"""Writes output files: whole or not at all, and owned by the user even under sudo."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from octoctl.model.errors import LabError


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
