"""`octoplane size rail`."""

import click

from octoctl.fabrics.rail.sizing import PRESETS, RailTree, parse_ratio, size_rail
from octoplane.cli.sizes import json_option, show


@click.command()
@click.option("--gpus", type=click.IntRange(1), required=True, metavar="N")
@click.option(
    "--preset",
    type=click.Choice(list(PRESETS), case_sensitive=False),
    default="dgx-h100",
    show_default=True,
)
@click.option(
    "--rails", type=click.IntRange(1), metavar="N", help="GPUs in a node, if not the preset's."
)
@click.option("--radix", default=RailTree.radix, metavar="N", show_default=True)
@click.option(
    "--oversubscription",
    default="1",
    metavar="RATIO",
    help="A leaf's downlinks for each uplink, as 2 or 2:1.",
)
@json_option
def rail(
    gpus: int, preset: str, rails: int | None, radix: int, oversubscription: str, as_json: bool
) -> None:
    """A rail-optimised fat-tree, against the same GPUs wired by node."""
    try:
        ratio = parse_ratio(oversubscription)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--oversubscription") from None
    chosen = PRESETS[preset]
    show(size_rail(gpus, chosen, rails or chosen.rails, radix, ratio), as_json)


COMMANDS = (rail,)
