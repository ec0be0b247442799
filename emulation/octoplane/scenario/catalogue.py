"""Finding a scenario: a file, or one that ships with Octoplane."""

import os
from pathlib import Path

from octoctl.model.errors import InputError, suggest
from octoplane.records.files import SCENARIO

BUNDLED = Path(__file__).parent / "bundled"


def bundled_scenarios() -> dict[str, Path]:
    paths = sorted(BUNDLED.rglob("*.yaml"))
    return {path.relative_to(BUNDLED).with_suffix("").as_posix(): path for path in paths}


def summary(path: Path) -> str:
    """A bundled scenario says what it is in a comment on its first line."""
    return path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")


def scenario_in(folder: Path) -> Path:
    """Returns the scenario that repeats the run in a folder."""
    # Pydantic is slow to import, and listing the bundled scenarios does without it.
    from octoplane.records.manifest import read_manifest

    manifest = read_manifest(folder)
    return folder / ((manifest and manifest.scenario) or SCENARIO)


def find_scenario(name: str | Path) -> Path:
    """`name` is a file, a run's folder or the name of a bundled scenario."""
    path, bundled = Path(name), bundled_scenarios()
    # Unlike Path.exists, it takes a name that is too long for a file.
    if os.path.exists(path) and not (path.is_dir() and str(name) in bundled):
        return scenario_in(path) if path.is_dir() else path
    if str(name).lower() in bundled:
        return bundled[str(name).lower()]
    hint = suggest(str(name), bundled) or "; `octoplane scenarios` lists the bundled ones"
    raise InputError(f"no scenario file or bundled scenario named {name}{hint}")
