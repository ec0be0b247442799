"""Where Wireshark keeps a user's files, and putting ours there."""

import os
from pathlib import Path

from octoctl.errors import InputError

_WIRE = Path(__file__).parents[1] / "wire"
PLUGIN = _WIRE / "mrc.lua"
PROFILE = _WIRE / "profile"


def library_folder() -> Path:
    return Path.home() / ".local/lib/wireshark"


def configuration_folder() -> Path:
    """By Wireshark's own rule, under which an old `~/.wireshark` counts until a new one exists."""
    if chosen := os.environ.get("WIRESHARK_CONFIG_DIR"):
        return Path(chosen)
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "wireshark"
    old = Path.home() / ".wireshark"
    return old if old.is_dir() and not folder.is_dir() else folder


def install_file(path: Path, content: bytes, *, executable: bool = False) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if executable:
            path.chmod(0o755)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
