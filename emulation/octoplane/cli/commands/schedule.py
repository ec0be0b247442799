"""`octoplane schedule`."""

import json
from pathlib import Path

import click

from octoctl.model.errors import InputError
from octoplane.cli import options


@click.command()
@click.argument("demand", type=click.Path(path_type=Path))
@click.option(
    "--algorithm",
    type=click.Choice(["bvn", "solstice", "eclipse"], case_sensitive=False),
    default="solstice",
    show_default=True,
)
@click.option("--rate", default="100Gb/s", show_default=True, help="The rate of a circuit.")
@click.option(
    "--reconfig",
    default="10us",
    show_default=True,
    help="The dark time before each slot, or mems (2ms) or wavelength (10us).",
)
@click.option(
    "--packet-share",
    metavar="SHARE",
    help="The packet network's rate as a share of a circuit's.  [default: 10%; 0 for bvn]",
)
@click.option("--window", metavar="TIME", help="For eclipse: serve all it can in this time.")
@click.option(
    "--plot", type=click.Path(path_type=Path), metavar="FILE", help="Draw to a PNG, SVG or PDF."
)
@click.option("--json", "as_json", is_flag=True, help="Print the whole schedule as JSON.")
def schedule(
    demand: Path,
    algorithm: str,
    rate: str,
    reconfig: str,
    packet_share: str | None,
    window: str | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Schedule optical circuits for DEMAND, a CSV matrix of bytes.

    It is square, with a row for each sender. Labels are optional.
    """
    from octoctl.fabrics.optical.schedule import Switching
    from octoplane.records.codec import to_json
    from octoplane.scenario.demand import read_demand
    from octoplane.scenario.presets import parse_reconfig_ps
    from octoplane.scenario.quantities import (
        parse_link_rate_bps,
        parse_share,
        parse_time_ps,
        read_named,
    )
    from octoplane.studies.timetable import make_timetable
    from octoplane.views.plots.gantt import print_timetable
    from octoplane.views.plots.timetable_plot import plot_timetable

    rate_bps = read_named("--rate", parse_link_rate_bps, rate)
    default_share = "0" if algorithm == "bvn" else "10%"
    share = read_named("--packet-share", parse_share, packet_share or default_share)
    if share and algorithm == "bvn":
        raise InputError("bvn puts everything on circuits; --packet-share is for the other two")
    if window is not None and algorithm != "eclipse":
        raise InputError("--window is for --algorithm eclipse")
    window_ps = None if window is None else read_named("--window", parse_time_ps, window)
    switching = Switching(read_named("--reconfig", parse_reconfig_ps, reconfig), share)
    timetable = make_timetable(read_demand(demand), algorithm, rate_bps, switching, window_ps)
    if plot is not None:
        plot_timetable(timetable, plot, demand)
    if as_json:
        click.echo(json.dumps(to_json(timetable)))
    else:
        print_timetable(options.console(), timetable)


COMMANDS = (schedule,)
