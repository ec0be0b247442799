"""Distances and ideal loads, and the `size` commands that print them."""

import json
from collections import Counter
from fractions import Fraction

import networkx as nx
import pytest
from click.testing import CliRunner

from octoctl.fabrics.torus.cubes import Cube
from octoctl.fabrics.torus.geometry import Torus, parse_shape
from octoctl.fabrics.torus.pod_sizing import PodSize
from octoctl.fabrics.torus.sizing import size_torus
from octoctl.model.errors import InputError
from octoplane.cli.sizes.pod import pod
from octoplane.cli.sizes.torus import torus as torus_command


@pytest.mark.parametrize(
    ("shape", "twisted", "diameter", "distance_sum", "load"),
    [
        ("2x2x4", False, 4, 32, "8"),
        ("2x2x4", True, 3, 26, "13/3"),
        ("2x4x4", False, 5, 80, "16"),
        ("2x4x4", True, 3, 66, "11"),
        ("3x3x6", False, 5, 153, "81/2"),
        ("3x3x6", True, 4, 137, "137/6"),
        ("4x4x4", False, 6, 192, "32"),
        ("4x4x8", False, 8, 512, "128"),
        ("4x4x8", True, 6, 440, "220/3"),
        ("4x8x8", False, 10, 1280, "256"),
        ("4x8x8", True, 6, 1104, "184"),
        ("8x8x8", False, 12, 3072, "512"),
        ("8x8x16", False, 16, 8192, "2048"),
        ("8x8x16", True, 12, 7136, "3568/3"),
        ("8x16x16", False, 20, 20480, "4096"),
        ("8x16x16", True, 12, 17856, "2976"),
        ("16x16x16", False, 24, 49152, "8192"),
    ],
)
def test_distances_and_ideal_load(shape, twisted, diameter, distance_sum, load):
    size = size_torus(Torus(parse_shape(shape), twisted))
    assert (size.diameter, size.distance_sum) == (diameter, distance_sum)
    assert size.all_to_all_load == Fraction(load)


@pytest.mark.parametrize("twisted", [False, True])
@pytest.mark.parametrize("sides", [(2, 2, 4), (4, 2, 4), (6, 3, 3), (4, 4, 8), (4, 8, 8)])
def test_arithmetic_agrees_with_a_search_of_the_links(sides, twisted):
    torus = Torus(sides, twisted)
    graph = nx.Graph((link // 6, far) for link, far in enumerate(torus.far_ends))
    src = torus.chips - 3
    searched = nx.single_source_shortest_path_length(graph, src)
    assert Counter(searched.values()) == dict(enumerate(size_torus(torus).histogram))
    for dst, distance in searched.items():
        assert {sum(map(abs, move)) for move in torus.displacements(src, dst)} == {distance}


def test_wrapping_a_short_side_moves_every_long_one():
    assert Torus((4, 4, 8), True).chip((4, 1, 2)) == Torus((4, 4, 8)).chip((0, 1, 6))
    assert Torus((4, 8, 8), True).chip((-1, 1, 6)) == Torus((4, 8, 8)).chip((3, 5, 2))


@pytest.mark.parametrize(
    ("availability", "chips", "with_ocs", "static"),
    [
        (0.99, 64, 0.851457771, 0.851457771),
        (0.99, 1024, 0.747357508, 0.076314984),
        (0.995, 256, 0.899654395, 0.725566408),
        (0.995, 2048, 0.502949882, 0.076809925),
        (0.999, 3072, 0.75, 0.347821338),
        (1.0, 4096, 1, 1),
    ],
)
def test_pod_goodput(availability, chips, with_ocs, static):
    size = PodSize(Cube())
    assert size.goodput_with_ocs(chips, availability) == pytest.approx(with_ocs, abs=1e-9)
    assert size.goodput_static(chips, availability) == pytest.approx(static, abs=1e-9)


def figures(command, *args):
    return json.loads(CliRunner().invoke(command, [*args, "--json"], catch_exceptions=False).output)


def test_size_pod():
    shown = figures(pod, "--slice", "1024", "--availability", "99%")
    assert [shown[key] for key in ("chips", "hosts", "ocs", "circuits")] == [4096, 1024, 48, 3072]
    assert (shown["electrical_links_per_cube"], shown["face_ports_per_cube"]) == (144, 96)
    assert shown["goodput"][0]["ocs"] == pytest.approx(0.7474, abs=1e-4)


def test_size_torus():
    shown = figures(torus_command, "--shape", "4X4×8", "--twisted")
    assert (shown["diameter"], shown["cubes"], shown["circuits"]) == (6, 2, 96)
    assert (shown["mean_distance"], shown["gain_over_regular"]) == (440 / 127, 96 / 55)
    routes = figures(torus_command, "--shape", "2x2x4", "--ocs-down", "z-0-0")["routes"]
    assert 8 < routes["lp_bound"] <= routes["optimised_load"] <= routes["dor_load"]


@pytest.mark.parametrize(
    ("command", "args", "message"),
    [
        (torus_command, ["--shape", "4x4"], "three sides"),
        (torus_command, ["--shape", "4x4x1"], "at least 2"),
        (torus_command, ["--shape", "4x4x4", "--twisted"], "cannot be twisted"),
        (torus_command, ["--shape", "999x999x999"], "the limit"),
        (torus_command, ["--ocs-down", "z-4-0"], "x-0-0 to z-3-3"),
        (torus_command, ["--shape", "16x16x16", "--routes"], "up to 512"),
        (pod, ["--slice", "100"], "multiple of 64"),
        (pod, ["--availability", "99"], "--availability"),
    ],
)
def test_size_refuses(command, args, message):
    with pytest.raises(InputError, match=message):
        figures(command, *args)
