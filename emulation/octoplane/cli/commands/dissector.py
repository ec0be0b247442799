"""`octoplane dissector`."""

import click

from octoplane.folders.single_file import replace_file
from octoplane.lab.live.wireshark import PLUGIN, PROFILE, configuration_folder, install_plugin

PROFILE_NAME = "MRC"


@click.command()
@click.option("--install", is_flag=True, help="Copy it, and the MRC profile, into your Wireshark.")
def dissector(install: bool) -> None:
    """Print the path of the Wireshark plugin for MRC.

    \b
    tshark -X lua_script:"$(octoplane dissector)" -r capture.pcapng
    """
    if not install:
        click.echo(PLUGIN)
        return
    profile = configuration_folder() / "profiles" / PROFILE_NAME
    click.echo(f"Plugin: {install_plugin()}")
    click.echo(f"Profile: {profile}")
    for source in sorted(PROFILE.iterdir()):
        target = profile / source.name
        # Wireshark saves the user's own colours and columns in these files.
        if not target.exists():
            replace_file(target, source.read_bytes())
        elif target.read_bytes() != source.read_bytes():
            click.echo(f"  kept your {source.name}; delete it and install again to have ours")
    click.echo(f"Open a capture with: wireshark -C {PROFILE_NAME} -r capture.pcapng")


COMMANDS = (dissector,)
