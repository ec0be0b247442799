"""The rule of `--force` for a file that the user names, such as a drawing or a plot.

Such a file has no folder of its own for a manifest, so the cache keeps the digests of all that
Octoplane has written. A file that was moved is still known, and one that was edited is not.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from octoctl.model.errors import InputError, LabError
from octoplane.cache import cache_directory
from octoplane.digest import file_digest
from octoplane.records.writing import write_whole

_OPENING_BYTES = 4096
# A section with no options, then an Ethernet interface named `A>B`. Other programs sign theirs.
_CAPTURE = (
    rb"(?s)\n\r\r\n\x1c\0\0\0M<\+\x1a\x01\0\0\0\xff{8}\x1c\0\0\0"
    rb"\x01\0\0\0.{4}\x01\0\0\0.{4}\x02\0..[^\0>]+>"
)


class Inputs:
    """The files that a command reads. `in` finds one under any of its names and links."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._identities = set(map(_identity, paths)) - {None}

    def __contains__(self, path: Path) -> bool:
        return _identity(path) in self._identities


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def starts_like(path: Path, pattern: bytes) -> bool:
    """Whether a regular file opens with a match of the pattern."""
    if not os.path.isfile(path):
        return False
    with suppress(OSError), path.open("rb") as file:
        return re.match(pattern, file.read(_OPENING_BYTES)) is not None
    return False


def is_capture(path: Path) -> bool:
    """Whether Octoplane wrote this pcapng file. One that was cut short has no recorded digest."""
    return starts_like(path, _CAPTURE)


def was_written(path: Path) -> bool:
    """Whether `replace_file` has written a file with just this content."""
    return _receipt(file_digest(path)).exists()


def _receipt(digest: str) -> Path:
    return cache_directory() / "written" / digest


def require_replaceable(
    path: Path,
    content: bytes = b"",
    *,
    force: bool = True,
    inputs: Iterable[Path] = (),
    is_ours: Callable[[Path], bool] = was_written,
) -> None:
    """Refuses a path that holds anything which writing `content` there would lose."""
    if not os.path.exists(path):
        return
    if path in Inputs(inputs):
        raise InputError(f"{path} is the source or another input; choose another name")
    if not path.is_file():
        raise InputError(f"{path} is {'a folder' if path.is_dir() else 'not a regular file'}")
    if not force:
        raise InputError(f"{path} exists; add --force to replace it, or choose another name")
    size = path.stat().st_size
    same = size == len(content) and file_digest(path) == hashlib.sha256(content).hexdigest()
    if size and not same and not is_ours(path):
        raise InputError(
            f"{path} was not written by Octoplane, or has changed since, so it is not replaced: "
            "delete it, or choose another name"
        )


def replace_file(
    path: Path,
    content: bytes,
    *,
    force: bool = True,
    inputs: Iterable[Path] = (),
    is_ours: Callable[[Path], bool] = was_written,
) -> None:
    """Writes a file where `require_replaceable` allows it, and remembers it as Octoplane's."""
    require_replaceable(path, content, force=force, inputs=inputs, is_ours=is_ours)
    try:
        write_whole(Path(os.path.realpath(path)) if os.path.islink(path) else path, content)
    except LabError as error:
        raise InputError(str(error)) from None
    # With no receipt, the worst that follows is a refusal to replace the file.
    with suppress(OSError):
        receipt = _receipt(hashlib.sha256(content).hexdigest())
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()
