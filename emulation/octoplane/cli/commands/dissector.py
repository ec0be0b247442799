"""`octoplane dissector`."""

import os
from pathlib import Path

import click

from octoctl.errors import InputError

_WIRE = Path(__file__).parents[2] / "wire"
PLUGIN = _WIRE / "mrc.lua"
PROFILE_NAME = "MRC"


@click.command()
@click.option("--install", is_flag=True, help="Copy it, and the MRC profile, into your Wireshark.")
def dissector(install: bool) -> None:
    """Print the path of the Wireshark plugin for MRC.

    \b
    tshark -X lua_script:$(octoplane dissector) -r capture.pcapng
    """
    if not install:
        click.echo(PLUGIN)
        return
    plugin = Path.home() / ".local/lib/wireshark/plugins" / PLUGIN.name
    profile = _configuration_folder() / "profiles" / PROFILE_NAME
    _copy(PLUGIN, plugin)
    click.echo(f"Plugin: {plugin}")
    click.echo(f"Profile: {profile}")
    for source in sorted((_WIRE / "profile").iterdir()):
        target = profile / source.name
        # Wireshark saves the user's own colours and columns in these files.
        if not target.exists():
            _copy(source, target)
        elif target.read_bytes() != source.read_bytes():
            click.echo(f"  kept your {source.name}; delete it and install again to have ours")
    click.echo(f"Open a capture with: wireshark -C {PROFILE_NAME} -r capture.pcapng")


def _configuration_folder() -> Path:
    """By Wireshark's own rule, under which an old `~/.wireshark` still counts."""
    if chosen := os.environ.get("WIRESHARK_CONFIG_DIR"):
        return Path(chosen)
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "wireshark"
    old = Path.home() / ".wireshark"
    return old if old.is_dir() and not folder.is_dir() else folder


def _copy(source: Path, target: Path) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(source.read_bytes())
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror}") from None


COMMANDS = (dissector,)
