"""`octoplane size pod`."""

import click

from octoplane.cli.sizes import json_option, show

_AVAILABILITIES = ("99%", "99.5%", "99.9%")
_SLICE_CUBES = (1, 4, 8, 16, 32, 48)


@click.command()
@click.option("--cubes", type=int, default=64, show_default=True, help="Cubes of 4x4x4 chips.")
@click.option(
    "--slice",
    "slices",
    type=int,
    multiple=True,
    metavar="CHIPS",
    help="The size of a slice. It may be repeated.",
)
@click.option(
    "--availability",
    "availabilities",
    multiple=True,
    default=_AVAILABILITIES,
    metavar="SHARE",
    help="The share of hosts that are up, such as 99.5%. It may be repeated.",
)
@json_option
def pod(
    cubes: int, slices: tuple[int, ...], availabilities: tuple[str, ...], as_json: bool
) -> None:
    """A TPU v4 pod: goodput against host availability, with and without OCS."""
    from octoctl.fabrics.torus.cubes import Cube
    from octoctl.fabrics.torus.pod_sizing import PodSize
    from octoplane.scenario.quantities import parse_share, read_named

    size = PodSize(Cube(), cubes)
    shares = [read_named("--availability", parse_share, text) for text in availabilities]
    goodput = [
        {
            "host_availability": share,
            "slice_chips": chips,
            "ocs": size.goodput_with_ocs(chips, share),
            "static": size.goodput_static(chips, share),
        }
        for share in shares
        for chips in slices or [size.cube.chips * each for each in _SLICE_CUBES if each <= cubes]
    ]
    show({**size.parts(), "goodput": goodput}, as_json)


COMMANDS = (pod,)
