"""The `-v` option, which sends the modules' diagnostic logs to standard error.

Modules log at INFO and DEBUG only, so without the option nothing is printed.
"""

import sys

import click

from octoctl.model.text import printable

_COUNT = "octoplane.verbosity"
_FORMAT = "%(asctime)s.%(msecs)03d %(levelname)-5s %(name)s: %(message)s"


def add_option(command: click.Command, *, hidden: bool = False) -> None:
    """Gives `-v` to a command and to its subcommands. Only the first lists it in its help."""
    # Such a command hands its arguments to another program.
    if command.context_settings.get("ignore_unknown_options"):
        return
    click.option(
        "-v",
        "--verbose",
        count=True,
        expose_value=False,
        hidden=hidden,
        callback=_start_logging,
        help="Log each step to standard error. -vv adds detail.",
    )(command)
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            add_option(subcommand, hidden=True)


def flags() -> list[str]:
    """Returns the arguments that make another `octoplane` process as verbose as this one."""
    count: int = click.get_current_context().meta.get(_COUNT, 0)
    return ["-v"] * count


class _Stderr:
    """Writes to the current `sys.stderr`, which progress bars and `streams` replace."""

    def write(self, line: str) -> None:
        # A line may quote a file's name, whose escape sequences a terminal would obey.
        print(printable(line.removesuffix("\n")), file=sys.stderr, flush=True)


def _start_logging(context: click.Context, _option: click.Parameter, count: int) -> None:
    if not count or context.resilient_parsing:
        return
    import logging

    total = context.meta[_COUNT] = context.meta.get(_COUNT, 0) + count
    handler = logging.StreamHandler(_Stderr())
    handler.setFormatter(logging.Formatter(_FORMAT, "%H:%M:%S"))
    # The root logger is left alone, or the libraries' debug lines would bury ours.
    for package in ("octoplane", "octoctl"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO if total == 1 else logging.DEBUG)
