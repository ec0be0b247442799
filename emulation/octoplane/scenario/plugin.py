"""A user's class, named in a scenario as `file.py:Class`."""

import hashlib
import runpy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from octoctl.model.errors import InputError, suggest


@dataclass(frozen=True)
class Plugin:
    """Calling it makes an instance. It pickles as its name, and loads where it is called.

    `digest` is that of the file when it was named, so a file that is edited is loaded again.
    """

    path: Path
    name: str
    digest: bytes

    @classmethod
    def find(cls, reference: str, directory: Path, base: type) -> "Plugin":
        file, _, name = reference.rpartition(":")
        if not file:
            raise InputError(f"{reference} is not a built-in choice, nor of the form file.py:Class")
        path = directory / file
        try:
            plugin = cls(path, name, hashlib.sha256(path.read_bytes()).digest())
        except (OSError, ValueError) as error:
            raise InputError(f"cannot load {path}: {getattr(error, 'strerror', error)}") from None
        found = plugin._load()
        if not (isinstance(found, type) and issubclass(found, base)):
            raise InputError(f"{reference} must be a subclass of octoplane.{base.__name__}")
        return plugin

    def __call__(self, *args: object) -> Any:
        return self._load()(*args)

    def _load(self) -> Any:
        names = _run_file(self.path, self.digest)
        if self.name not in names:
            raise InputError(f"{self.path} does not define {self.name}{suggest(self.name, names)}")
        return names[self.name]


@cache
def _run_file(path: Path, digest: bytes) -> dict[str, object]:
    try:
        return runpy.run_path(str(path))
    except Exception as error:  # It is the user's code: anything can go wrong in it.
        raise InputError(f"cannot load {path}: {type(error).__name__}: {error}") from None
