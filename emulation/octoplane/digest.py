"""The SHA-256 of a file, by which a run knows its inputs and its own outputs again."""

import hashlib
from pathlib import Path

from octoctl.model.errors import InputError

_CHUNK_BYTES = 1 << 20


def file_digest(path: Path) -> str:
    """Returns what `sha256sum` prints."""
    digest = hashlib.sha256()
    try:
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                digest.update(chunk)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return digest.hexdigest()
