"""`octoplane size torus`."""

from typing import TYPE_CHECKING

import click

from octoctl.model.errors import InputError
from octoplane.cli.sizes import json_option, show

if TYPE_CHECKING:
    from octoctl.fabrics.torus.geometry import Torus

# The deadlock check visits every pair.
_MAX_ROUTED_CHIPS = 512


@click.command()
@click.option("--shape", default="4x4x8", show_default=True, help="Chips along x, y and z.")
@click.option("--twisted", is_flag=True, help="For shapes k×k×2k and k×2k×2k.")
@click.option(
    "--routes", is_flag=True, help="Also optimise static routes, bound them and check for deadlock."
)
@click.option("--ocs-down", metavar="OCS", help="As --routes, round a dead OCS such as z-0-0.")
@json_option
def torus(shape: str, twisted: bool, routes: bool, ocs_down: str | None, as_json: bool) -> None:
    """A 3D torus: distances, all-to-all load, cubes and circuits."""
    from octoctl.fabrics.torus.cubes import MAX_CUBES, Cube
    from octoctl.fabrics.torus.geometry import Torus, parse_shape
    from octoctl.fabrics.torus.sizing import size_torus

    sized = Torus(parse_shape(shape), twisted)
    size, cube = size_torus(sized), Cube.fitting(sized)
    cubes = sized.chips // cube.chips
    figures: dict[str, object] = {
        "shape": sized.shape,
        "twisted": twisted,
        "chips": sized.chips,
        "links": size.links,
        "diameter": size.diameter,
        "distance_sum": size.distance_sum,
        "mean_distance": float(size.mean_distance),
        "all_to_all_load": float(size.all_to_all_load),
    }
    if twisted:
        regular = size_torus(Torus(sized.sides))
        figures["gain_over_regular"] = float(regular.all_to_all_load / size.all_to_all_load)
    figures |= {
        "cube_edge": cube.edge,
        "cubes": cubes,
        "ocs": len(cube.switches),
        "ports_used_per_ocs": 2 * cubes,
        "buildable": cubes <= MAX_CUBES,
        "circuits": cubes * len(cube.switches),
    }
    if routes or ocs_down is not None:
        figures["routes"] = _routes(sized, ocs_down, float(size.all_to_all_load))
    show(figures, as_json)


def _routes(sized: "Torus", ocs_down: str | None, ideal_load: float) -> dict[str, object]:
    from octoctl.fabrics.torus.bound import lp_bound
    from octoctl.fabrics.torus.cubes import Cube
    from octoctl.fabrics.torus.deadlock import channels_needed
    from octoctl.fabrics.torus.dor import order_name
    from octoctl.fabrics.torus.problem import MAX_PAIRS, Problem, is_tractable
    from octoctl.fabrics.torus.routes import Routing, plan_routes

    if sized.chips > _MAX_ROUTED_CHIPS:
        raise InputError(
            f"routes are checked for up to {_MAX_ROUTED_CHIPS} chips, "
            f"and {sized.shape} has {sized.chips:,}"
        )
    cube = Cube.fitting(sized)
    dead = frozenset() if ocs_down is None else cube.links_through(cube.switch(ocs_down), sized)
    if not is_tractable(sized, dead):
        raise InputError(
            f"with an OCS down {sized.shape} has over {MAX_PAIRS:,} pairs to optimise; "
            "try 4x8x8 or smaller"
        )
    optimised = plan_routes(sized, Routing("optimised"), dead)
    bound = lp_bound(Problem.of(sized, optimised.order, dead))
    return {
        "order": order_name(optimised.order),
        "dead_links": len(dead) // 2,
        "dor_load": int(plan_routes(sized, Routing("dor"), dead).load()),
        "optimised_load": int(optimised.load()),
        "lp_bound": round(bound, 6),
        "throughput_kept": round(ideal_load / bound, 6),
        "virtual_channels": channels_needed(optimised),
    }


COMMANDS = (torus,)
