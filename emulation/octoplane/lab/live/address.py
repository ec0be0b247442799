"""Finds a lab by its name. Each has a socket and a lock in a folder private to its user."""

import fcntl
import os
import re
import socket
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from octoctl.model.errors import InputError

DEFAULT_NAME = "default"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def labs_folder() -> Path:
    base = Path(os.environ.get("XDG_RUNTIME_DIR", ""))
    try:
        # Under sudo the variable may still name the invoking user's folder.
        if base.is_absolute() and base.is_dir() and base.stat().st_uid == os.geteuid():
            folder = base / "octoplane"
        else:
            folder = Path(tempfile.gettempdir(), f"octoplane-{os.geteuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
    except OSError as error:
        raise InputError(f"cannot use the folder {error.filename}: {error.strerror}") from None
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise InputError(
            f"{folder} must be a folder that is yours alone (mode 700); "
            "remove it, or set XDG_RUNTIME_DIR"
        )
    return folder


def lab_file(name: str, suffix: str) -> Path:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name[:70]!r} cannot name a lab: use up to 64 letters, digits, '.', '_' and '-'"
        )
    return labs_folder() / f"{name}.{suffix}"


@contextmanager
def socket_address(name: str) -> Iterator[str]:
    """Yields the socket's address. That holds only 107 bytes, so a descriptor names the folder."""
    path = lab_file(name, "sock")
    folder_fd = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder_fd}/{path.name}"
    finally:
        os.close(folder_fd)


def dial(name: str) -> socket.socket | None:
    """Connects to a lab. Returns None if no such lab is running."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        with socket_address(name) as address:
            connection.connect(address)
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


def running_labs() -> list[str]:
    names = []
    for path in sorted(labs_folder().glob("*.sock")):
        if connection := dial(path.stem):
            connection.close()
            names.append(path.stem)
    return names


@contextmanager
def claimed(name: str) -> Iterator[None]:
    """Locks a lab's name. The kernel frees it however this process ends."""
    with lab_file(name, "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"a lab named {name} is already up: end it with `octoplane down{flag(name)}`, "
                "or choose another --name"
            ) from None
        yield


def await_release(name: str) -> None:
    with suppress(FileNotFoundError), lab_file(name, "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)


def flag(name: str) -> str:
    """Returns the `--name` option that a suggested command needs to reach this lab."""
    return "" if name == DEFAULT_NAME else f" --name {name}"
