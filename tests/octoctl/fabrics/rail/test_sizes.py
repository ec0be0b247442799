"""`size clos` and `size rail`, against the published designs and against built fabrics."""

import json
import subprocess
import sys
from fractions import Fraction

import pytest

from octoctl.fabrics.clos.builder import Clos
from octoctl.fabrics.clos.sizing import Tree, most_nics, size_clos
from octoctl.fabrics.rail.sizing import PRESETS, RailTree, size_rail
from octoctl.model.errors import InputError
from tests.support import octoplane


def rail(gpus, oversubscription=1, radix=64):
    return size_rail(gpus, PRESETS["dgx-h100"], 8, radix, oversubscription)


def test_eight_planes_of_radix_512():
    figures = json.loads(octoplane("size", "clos", "--planes", 8, "--radix", 512, "--json").stdout)
    rivals = figures.pop("single_plane")
    assert figures == {
        "nics": 131_072, "max_nics": 131_072, "planes": 8, "radix": 512, "switches": 6144,
        "t0": 4096, "t1": 2048, "links": 2_097_152, "nic_rate_links": 262_144, "optics": 524_288,
        "longest_path_switches": 3, "paths": 2048, "plane_loss": 1 / 8,
        "switch_saving": 2 / 5, "optics_saving": 1 / 3, "compared_with": "3 tiers, largest",
        "tiers": 2, "cheapest_single_plane": "4 tiers, same NICs",
        "switch_saving_same_nics": 4 / 7, "optics_saving_same_nics": 1 / 2,
    }  # fmt: skip
    assert [tuple(rival.values())[1:] for rival in rivals] == [
        (64, 65_536, 5120, 196_608, 393_216, 5, True),
        (64, 131_072, 10_240, 393_216, 786_432, 5, False),
        (64, 131_072, 14_336, 524_288, 1_048_576, 7, True),
    ]
    assert most_nics(64, 4) == 2_097_152
    savings = Tree(131_072, 512, 2, planes=8).savings_over(Tree(65_536, 64, 3))
    assert savings == (Fraction(2, 5), Fraction(1, 3))


@pytest.mark.parametrize(
    ("nics", "switches", "rival", "switch_saving", "optics_saving"),
    [
        (64, 8, "1 tier", -7, 0),
        (512, 8, "2 tiers", 2 / 3, 1 / 2),
        (1024, 48, "2 tiers", 0, 0),
        (2048, 96, "2 tiers", 0, 0),
        (4096, 192, "3 tiers", 2 / 5, 1 / 3),
        (65_536, 3072, "3 tiers", 2 / 5, 1 / 3),
    ],
)
def test_savings_are_over_the_cheapest_plane(nics, switches, rival, switch_saving, optics_saving):
    figures = size_clos(8, 512, nics)
    assert (figures["switches"], figures["compared_with"]) == (switches, f"{rival}, same NICs")
    assert (figures["switch_saving"], figures["optics_saving"]) == (switch_saving, optics_saving)


@pytest.mark.parametrize("planes", [1, 2, 4, 8, 16])
@pytest.mark.parametrize("ports", [4, 6, 16, 64, 72])
def test_no_single_plane_that_can_be_built_beats_the_saving_claimed(planes, ports):
    most = most_nics(planes * ports, 2)
    edges = [most_nics(ports, tiers) + extra for tiers in range(1, 9) for extra in (-1, 0, 1)]
    for nics in {2, most, *range(3, most, most // 40 + 1), *(n for n in edges if n <= most)}:
        figures = size_clos(planes, planes * ports, nics)
        rivals = [Tree(nics, ports, tiers) for tiers in range(1, 14)]
        least = min(rival.switches for rival in rivals if rival.buildable)
        saving = pytest.approx(1 - figures["switches"] / least)
        assert figures["switch_saving_same_nics"] == saving
        if nics <= most_nics(ports, 3):
            assert figures["switch_saving"] == saving
        assert figures["switch_saving"] <= figures["switch_saving_same_nics"]
        assert planes > 1 or figures["switch_saving"] == figures["optics_saving"] == 0


def test_one_switch_in_each_plane_needs_no_second_tier():
    figures = size_clos(8, 512, 512)
    keys = ("tiers", "t0", "t1", "links", "paths", "longest_path_switches")
    assert [figures[key] for key in keys] == [1, 8, 0, 4096, 8, 1]


@pytest.mark.parametrize(("planes", "radix"), [(1, 4), (2, 8), (3, 10)])
def test_clos_figures_are_those_of_the_built_fabric(planes, radix):
    fabric = Clos(planes, radix, radix // 2, radix // 2, 10**11, 10**6).build()
    figures = size_clos(planes, radix)
    assert {len(fabric.ports(switch)) for switch in fabric.switches} == {radix}
    assert figures["nics"] == len(fabric.nics)
    assert figures["switches"] == len(fabric.switches)
    assert figures["links"] == len(fabric.wires) // 2
    assert figures["paths"] == sum(fabric.paths("nic0", fabric.nics[-1]).counts)


@pytest.mark.parametrize(
    ("units", "gpus", "leaves", "spines", "cores"),
    [
        (1, 256, 8, 4, 0),
        (2, 512, 16, 8, 0),
        (3, 768, 24, 16, 0),
        (4, 1024, 32, 16, 0),
        (8, 2048, 64, 32, 0),
        (16, 4096, 128, 128, 64),
        (32, 8192, 256, 256, 128),
        (64, 16_384, 512, 512, 256),
    ],
)
def test_superpod_switch_counts(units, gpus, leaves, spines, cores):
    figures = rail(gpus)
    counts = [figures[key] for key in ("units", "nodes", "leaves", "spines", "cores")]
    assert counts == [units, 32 * units, leaves, spines, cores]
    assert list(figures["cables"].values()) == [gpus, gpus, gpus if cores else 0]


def test_largest_rail_fabrics():
    assert rail(256)["max_gpus"] == {
        "two_tier_connected": 2048,
        "three_tier_connected": 65_536,
        "two_tier_disconnected_rails": 16_384,
        "three_tier_disconnected_rails": 524_288,
    }
    assert [rail(gpus)["tiers"] for gpus in (2048, 2056, 65_536)] == [2, 3, 3]
    with pytest.raises(InputError, match="raise the radix"):
        rail(65_544)


def test_rails_save_no_switches_but_oversubscription_does():
    assert {(row["leaves"], row["spines"]) for row in rail(1024)["wirings"]} == {(32, 16)}
    # Three divides the 24 uplinks of radix 48, so nothing is rounded.
    full, half, third = (rail(1152, ratio, radix=48)["spines"] for ratio in (1, 2, 3))
    assert (1 - Fraction(half, full), 1 - Fraction(third, full)) == (Fraction(1, 2), Fraction(2, 3))
    assert (rail(1024, 3)["spines"], rail(1024, 3)["oversubscription"]) == (5, 3.2)


@pytest.mark.parametrize(
    ("keys", "ring", "all_to_all", "nodes_hit"),
    [
        ({}, 0, Fraction(7, 8), 32),
        ({"pxn": True}, 0, 0, 32),
        ({"wiring": "node"}, Fraction(1, 4), Fraction(4, 7), 4),
    ],
)
def test_traffic_on_the_spines_of_one_unit(keys, ring, all_to_all, nodes_hit):
    tree = RailTree(32, **keys)
    assert tree.ring_spine_share() == ring
    assert tree.all_to_all_spine_share() == all_to_all
    assert tree.nodes_per_leaf == nodes_hit


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rail --gpus 100", "try 104"),
        ("rail --gpus 256 --radix 63", "radix must be even"),
        ("rail --gpus 256 --oversubscription nan", "oversubscription must be from 1 to 32"),
        ("rail --gpus 256 --oversubscription 2:0", "a ratio such as"),
        ("clos --radix 64 --nics 5000", "hold 2,048 NICs"),
        ("clos --radix 1", "radix must be even"),
    ],
)
def test_impossible_sizes_are_refused(words, message):
    done = octoplane("size", *words.split())
    assert done.returncode == 2
    assert message in done.stderr


def test_the_rules_load_no_heavy_library():
    code = (
        "import sys, octoctl.fabrics.rail.sizing; print({'networkx', 'scapy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
