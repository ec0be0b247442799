"""Where Wireshark keeps a user's files, and putting ours there."""

import os
from pathlib import Path

from octoplane.digest import file_digest
from octoplane.folders.single_file import replace_file, was_written

_WIRE = Path(__file__).parents[2] / "wire"
PLUGIN = _WIRE / "mrc.lua"
PROFILE = _WIRE / "profile"
# The first release kept no record of the plugin that it installed.
_FIRST_PLUGIN_SHA256 = "3a92edb19c230f1914a8c8d04475d943bc1dd132461e7d864c5b9689c34e5ca7"


def library_folder() -> Path:
    return Path.home() / ".local/lib/wireshark"


def configuration_folder() -> Path:
    """By Wireshark's own rule, under which an old `~/.wireshark` counts until a new one exists."""
    if chosen := os.environ.get("WIRESHARK_CONFIG_DIR"):
        return Path(chosen)
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "wireshark"
    old = Path.home() / ".wireshark"
    return old if old.is_dir() and not folder.is_dir() else folder


def install_plugin() -> Path:
    def is_ours(path: Path) -> bool:
        return was_written(path) or file_digest(path) == _FIRST_PLUGIN_SHA256

    path = library_folder() / "plugins" / PLUGIN.name
    replace_file(path, PLUGIN.read_bytes(), is_ours=is_ours)
    return path
