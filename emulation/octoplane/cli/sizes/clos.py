"""`octoplane size clos`."""

import click

from octoplane.cli.sizes import json_option, show

_MAX_COUNT = 1 << 20


@click.command()
@click.option(
    "--planes", type=click.IntRange(1, _MAX_COUNT), default=8, metavar="N", show_default=True
)
@click.option(
    "--radix",
    type=click.IntRange(1, _MAX_COUNT),
    default=512,
    metavar="N",
    show_default=True,
    help="Ports on a switch, at one plane's rate.",
)
@click.option(
    "--nics", type=click.IntRange(2), metavar="N", help="The default is as many as two tiers hold."
)
@json_option
def clos(planes: int, radix: int, nics: int | None, as_json: bool) -> None:
    """A multi-plane two-tier Clos, against the cheapest single plane of the same switches."""
    from octoctl.fabrics.clos.sizing import size_clos

    show(size_clos(planes, radix, nics), as_json)


COMMANDS = (clos,)
