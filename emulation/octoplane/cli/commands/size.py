"""`octoplane size`. Its subcommands are the modules of `cli/sizes`."""

import click

from octoplane.cli import sizes
from octoplane.discovery import modules_of


@click.group()
def size() -> None:
    """Count a fabric's parts and work out its limits, at any scale, without building it."""


for _module in modules_of(sizes):
    for _command in _module.COMMANDS:
        size.add_command(_command)

COMMANDS = (size,)
