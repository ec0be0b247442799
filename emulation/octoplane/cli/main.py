"""The command group, and how errors become messages and exit statuses."""

import atexit
import gc
import sys

import click

from octoctl.errors import InputError, OctoplaneError
from octoplane.cli import commands
from octoplane.discovery import modules_of

EXIT_FAILED = 1
EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130
_ALLOCATIONS_PER_COLLECTION = 50_000


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="octoplane")
def octoplane() -> None:
    """A lab for AI training fabrics: MRC over SRv6 through P4 switches."""


for _module in modules_of(commands):
    for _command in _module.COMMANDS:
        octoplane.add_command(_command)


def main() -> None:
    # Imports and fabrics make many objects and little garbage, and none needs a scan at exit.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
    try:
        sys.exit(octoplane.main(standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(EXIT_BAD_INPUT)
    except OctoplaneError as error:
        click.echo(f"octoplane: {error}", err=True)
        sys.exit(EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_FAILED)
    except (click.Abort, KeyboardInterrupt):
        click.echo("octoplane: interrupted", err=True)
        sys.exit(EXIT_INTERRUPTED)
