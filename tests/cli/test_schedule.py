import json

import pytest
from click.testing import CliRunner

from octoctl.model.errors import InputError
from octoplane.cli.commands.schedule import schedule
from octoplane.scenario.demand import read_demand

MATRIX = [[0, 8000, 40], [1, 0, 2000000], [0, 0, 0]]
# At 100 Gb/s these last 80, 40 and 10 µs.
SHIFTS = "0,1MB,500kB,125kB\n125kB,0,1MB,500kB\n500kB,125kB,0,1MB\n1MB,500kB,125kB,0\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "demand.csv").write_text(text, encoding)
        return tmp_path / "demand.csv"

    return save


def invoke(*args):
    return CliRunner().invoke(schedule, list(map(str, args)), catch_exceptions=False).output


@pytest.mark.parametrize(
    "text",
    [
        "0,8000,40\n1,0,2000000\n0,0,0",
        "# bytes\n0 8e3 40\n1  0 2.0e+06\n0 0 0\n",
        ",a,b,c\na,,8000,40\nb,1,,2MB\nc,,,\n",
        "a,b,c\n0,8000,40\n1,0,2000000\n0,0,0\n",
        "a,0,8000,40\nb,1,0,2000000\nc,0,0,0\n",
        ",0,1,2\n0,0,8000,40\n1,1,0,2000000\n2,0,0,0\n",
        "0,1,2\n0,8000,40\n1,0,2000000\n0,0,0\n",
        "from/to,c,a,b\na,40,0,8000\nb,2000000,1,0\nc,0,0,0\n",
        'Traffic,,,\n,,,\n,a,b,c,Total\na,-,"8,000",40,8040\nb,1,-,"2,000,000",9\nc,0,0,-,0\n'
        "Total,1,2,3,4\n",
        "sep=;\n;a;b;c;\na;0;8000,0;40;\nb;1;0;2.000.000;\nc;0;0;0;\n\nMeasured in May\n",
        "2024 traffic\n0,8000,40\n1,0,2000000\n0,0,0",
        "Senders,Receivers,,\nfrom,a,b,c\na,0,8000,40\nb,1,0,2000000\nc,0,0,0\n",
        ",a,b,c,Remarks\na,0,8000,40,checked\nb,1,0,2000000,\nc,0,0,0,idle\n",
        "|   | a | b | c |\n|---|---|---|---|\n|a|0|8000|40|\n|b|1|0|2MB|\n|c|0|0|0|\n",
        "GB,DE,FR\n0,8000,40\n1,0,2000000\n0,0,0\n",
        "All-reduce of 64 MB\n0,8000,40\n1,0,2000000\n0,0,0\n",
        "Traffic (kB)\n0,8.000,0.04\n1B,0,2MB\n0,0,0\n",
        "# in kbytes\n0 8 0.04\n0.001 0 2e3\n0 0 0\n",
        "kB;a;b;c\na;0;8;0,04\nb;0,001;0;2000\nc;0;0;0\n",
        ",c [kB],a [kB],b [kB]\na,0.04,0,8\nb,2000,0.001,0\nc,0,0,0\n",
    ],
)
def test_every_layout_reads_alike(saved, text):
    assert read_demand(saved(text, "utf-16")).bytes.tolist() == MATRIX


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no matrix"),
        ("0,1,2\n3,0,4\n", "line 1 has 3 values, but there are 2 rows"),
        ("0,5\n-3,0\n", "line 2, column 1"),
        ("0,5,1\n3,0,#REF!\n1,1,0\n", "line 2, column 3"),
        ("0;8.000\n1;0\n", "ambiguous"),
        (",a,b\na,0,1\nc,1,0\n", "c has a row but no column"),
        (",a,a\na,0,1\nb,1,0\n", "line 1: the label a is used twice"),
        ("src,dst,bytes\n0,1,500\n1,2,700\n2,0,900\n", "line 1 heads a list of pairs"),
        ('0,5\n3,"0\nTotal,3,5\n', "line 3, column 2: 0 Total,3,5 has an unknown unit"),
        pytest.param("1," * 2000, "line 1 passes the limit of 1,024 ports", id="wide"),
        ("Load (Gb/s)\n0,5\n3,0\n", "line 1 gives the unit Gb/s"),
        (",a (MB),b (GB)\na,0,1\nb,1,0\n", "both MB and GB"),
        ("In MB\n0;1.500\n1;0\n", "line 2, column 2: 1.500 is ambiguous"),
    ],
)
def test_a_bad_matrix_is_refused_by_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_demand(saved(text))


@pytest.mark.parametrize(
    ("flags", "durations", "finish"),
    [
        (["--algorithm", "bvn"], [80, 40, 10], 160),
        (["--algorithm", "solstice"], [80, 40], 140),
        (["--algorithm", "eclipse", "--packet-share", "0"], [80, 40, 10], 160),
        (["--algorithm", "eclipse", "--packet-share", "0", "--window", "120us"], [80, 20], None),
        (["--algorithm", "bvn", "--reconfig", "MEMS"], [80, 40, 10], 6130),
    ],
)
def test_json_gives_the_slots_and_the_finish(saved, flags, durations, finish):
    found = json.loads(invoke(saved(SHIFTS), *flags, "--json"))
    assert [slot["duration_us"] for slot in found["slots"]] == durations
    assert found["slots"][0]["circuits"] == [[0, 1], [1, 2], [2, 3], [3, 0]]
    assert found["finish_us"] == finish
    assert found["circuit_bytes"] + found["leftover_bytes"] == 6_500_000


def test_it_draws_the_schedule(saved, tmp_path):
    shown = invoke(saved(SHIFTS), "--algorithm", "bvn", "--plot", tmp_path / "slots.svg")
    assert "━1━" in shown
    assert "Modelled finish: 160.000 µs; the lower bound is 160.000 µs" in shown
    assert "<svg" in (tmp_path / "slots.svg").read_text()
