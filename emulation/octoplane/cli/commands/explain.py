"""`octoplane explain`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from octoplane.views.explain.pcapng import Sighting

_COLOURS = {"trouble": "red", "reaction": "yellow", "hop": "cyan"}


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--psn", type=click.IntRange(0, 0xFF_FFFF), metavar="N", help="The packet to follow.")
@click.option("--flow", metavar="SRC:DST[:QP]", help="Whose packet, such as nic0:nic2.")
def explain(directory: Path, psn: int | None, flow: str | None) -> None:
    """Tell one packet's story from the run in DIR.

    Without --psn, list the packets that were lost or sent again.
    """
    from octoplane.views.explain import explanation

    if psn is None:
        for text in explanation.overview(directory, flow):
            click.echo(text)
        return

    def announce_and_replay(directory: Path, seed: int) -> Iterator["Sighting"]:
        from octoplane.lab.replay import replay

        click.echo("The run has no capture, so it is being replayed.", err=True)
        return replay(directory, seed)

    told = explanation.explain(directory, psn, flow, announce_and_replay)
    src, dst, src_qp, dst_qp = told.flow
    click.secho(f"PSN {psn} of {src} (QP {src_qp}) → {dst} (QP {dst_qp})", bold=True)
    for line in told.lines:
        text = click.style(line.text, fg=_COLOURS.get(line.tone))
        click.echo(f"{line.time_us:12.3f} µs  {text}")
    for remark in told.remarks:
        click.echo(remark)


COMMANDS = (explain,)
