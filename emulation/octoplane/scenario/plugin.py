"""A user's class, named in a scenario as `file.py:Class`."""

import runpy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from octoctl.errors import InputError, suggest


@dataclass(frozen=True)
class Plugin:
    """Calling it makes an instance. It pickles as its name, and loads where it is called."""

    path: Path
    name: str

    @classmethod
    def find(cls, reference: str, directory: Path, base: type) -> "Plugin":
        file, _, name = reference.rpartition(":")
        if not file:
            raise InputError(f"{reference} is not a built-in choice, nor of the form file.py:Class")
        plugin = cls(directory / file, name)
        found = plugin._load()
        if not (isinstance(found, type) and issubclass(found, base)):
            raise InputError(f"{reference} must be a subclass of octoplane.{base.__name__}")
        return plugin

    def __call__(self, *args: object) -> Any:
        return self._load()(*args)

    def _load(self) -> Any:
        names = _run_file(self.path)
        if self.name not in names:
            raise InputError(f"{self.path} does not define {self.name}{suggest(self.name, names)}")
        return names[self.name]


@cache
def _run_file(path: Path) -> dict[str, Any]:
    try:
        return runpy.run_path(str(path))
    except Exception as error:  # It is the user's code: anything can go wrong in it.
        raise InputError(f"cannot load {path}: {type(error).__name__}: {error}") from None
