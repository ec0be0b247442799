import json
import math
from dataclasses import replace

import networkx as nx
import pytest
from click.testing import CliRunner

from octoctl.fabrics.optical import sizing as optical
from octoctl.fabrics.optical.bcube_builder import OcsBCube
from octoctl.fabrics.optical.power import bcube_power, packet_fat_tree_power
from octoctl.fabrics.torus.cubes import Cube
from octoctl.fabrics.torus.pod_sizing import PodSize
from octoctl.model.errors import InputError
from octoctl.model.training import MODELS, Job
from octoplane.cli.sizes.optical import optical as command

GBYTE_BPS = 8 * 10**9


def study(model):
    job = Job(MODELS[model], *optical.DEGREES[model], microbatches=2)
    return optical.Study(job, optical.cube_for(job.gpus, 0.5), 400)


@pytest.mark.parametrize(
    ("levels", "radix", "counts"),
    [
        (2, 4, (16, 8, 6)),
        (3, 4, (64, 48, 9)),
        (2, 16, (256, 32, 30)),
        (2, 64, (4096, 128, 126)),
        (3, 16, (4096, 768, 45)),
    ],
)
def test_part_counts(levels, radix, counts):
    cube = OcsBCube(levels, radix, radix - 1)
    assert (cube.gpus, cube.switches, cube.peers, cube.diameter) == (*counts, levels)


def test_a_built_cube_has_the_peers_and_diameter_that_it_claims():
    cube = OcsBCube(3, 4, 3, epsilon=0)
    fabric = cube.build(10**11, 10**6)
    graph = nx.DiGraph((wire.src.node, wire.dst.node) for wire in fabric.wires)
    graph.remove_nodes_from(fabric.nics)
    assert {degree for _, degree in graph.out_degree} == {9}
    assert nx.diameter(graph) == 3


def test_epsilon_bounds_a_level():
    assert [OcsBCube(n, 4, 4).most_share() for n in (2, 3)] == pytest.approx([3 / 4, 2 / 3])
    assert (OcsBCube(2, 4, 4).least_lanes, OcsBCube(2, 4, 4).most_lanes) == (2, 6)


def test_power():
    cube = OcsBCube(3, 16, 15)
    power = bcube_power(cube, 1600 * GBYTE_BPS)
    assert cube.ocs_ports == 184_320
    assert power == pytest.approx((2_867_200, 262_144, 700_416))
    assert power.total_w == pytest.approx(3_829_760)
    # One full switch: 72 ports, each with a 2 W transmitter at both ends.
    assert packet_fat_tree_power(72, 400 * 10**9) == pytest.approx((72 * 700, 288, 275))


@pytest.mark.parametrize("model", MODELS)
def test_domains_tile_the_cube_and_strategies_rank_as_they_must(model):
    found = study(model)
    for domain, extents in found.extents.items():
        assert math.prod(extents) == getattr(found.job, domain)
    assert set(map(math.prod, zip(*found.extents.values(), strict=True))) == {found.cube.radix}
    for reconfig_s in (0, 1e-3, 100):
        estimates = found.estimates(100 * GBYTE_BPS, reconfig_s)
        times = {name: round(each.iteration_s, 9) for name, each in estimates.items()}
        assert found.compute_s < times[optical.PACKET_FAT_TREE] <= times[optical.OCS_FAT_TREE]
        assert times[optical.OCS_FAT_TREE] <= times[optical.PRE_PLANNED] <= times[optical.REAL_TIME]
        assert (times[optical.PRE_PLANNED] < times[optical.ONE_SHOT]) == (reconfig_s < 100)


def test_the_command_takes_a_shape_of_ones_own_and_plots(tmp_path):
    flags = ["--layers", "4", "--hidden", "1024", "--tp", "2", "--dp", "2", "--pp", "2"]
    plot = tmp_path / "sweep.svg"
    output = CliRunner().invoke(command, [*flags, "--json", "--plot", str(plot)]).output
    figures = json.loads(output)
    assert (figures["basis"], figures["model"], figures["gpus"]) == ("modelled", "custom", 8)
    for row in figures["fabrics"]:
        assert row["energy_kj"] == pytest.approx(row["power_w"] * row["iteration_ms"] / 1e6, 0.01)
    assert "modelled, not measured" in plot.read_text()
    assert "published" in CliRunner().invoke(command, flags).output


def test_gpus_that_fill_no_cube_are_refused():
    with pytest.raises(InputError, match="48 GPUs do not fill 2 levels"):
        optical.cube_for(48, 0.5, 2)


def test_an_ocs_with_too_many_ports_is_flagged():
    def said(*flags):
        job = ["--tp", "4", "--dp", "4096", "--pp", "1", "--layers", "1", "--microbatches", "1"]
        return CliRunner().invoke(command, [*job, *flags]).output

    figures = json.loads(said("--json"))
    cube = figures["ocs_bcube"]
    assert (figures["gpus"], cube["ports_per_ocs"], cube["buildable"]) == (16_384, 16_256, False)
    (warning,) = figures["warnings"]
    assert "16,256 ports, and the limit is 300 (--ocs-ports); --levels 7 needs 12" in warning
    assert warning in said()
    for flags in (["--levels", "7"], ["--ocs-ports", "16256"]):
        figures = json.loads(said("--json", *flags))
        assert (figures["ocs_bcube"]["buildable"], figures["warnings"]) == (True, [])


def test_a_size_that_no_cube_can_reach_says_so():
    job = Job(MODELS["megatron-5b"], tp=4, dp=12)
    (warning,) = optical.Study(job, optical.cube_for(48, 0.5), 400).warnings
    assert "2,256 ports" in warning
    assert "no number of levels" in warning


@pytest.mark.parametrize(("port_limit", "ports_per_fibre"), [(64, 1), (63, 3), (12, 3), (10, 5)])
def test_the_ocs_fat_tree_is_the_cheapest_that_its_ports_allow(port_limit, ports_per_fibre):
    found = replace(study("megatron-5b"), port_limit=port_limit).estimates(GBYTE_BPS, 0)
    direct, cube, tree = (
        found[name].power_w for name in (optical.TORUS, optical.ONE_SHOT, optical.OCS_FAT_TREE)
    )
    assert tree - direct == pytest.approx(ports_per_fibre * (cube - direct))


def test_a_torus_gives_all_its_links_to_a_jobs_only_domain():
    job = Job(MODELS["megatron-5b"], dp=64)
    found = optical.Study(job, optical.cube_for(64, 0.5), 400).estimates(GBYTE_BPS, 0)
    assert found[optical.TORUS].iteration_s == found[optical.PACKET_FAT_TREE].iteration_s


def test_a_pod_past_the_ports_of_its_ocs_is_flagged():
    assert [PodSize(Cube(), cubes).parts()["buildable"] for cubes in (64, 65)] == [True, False]
