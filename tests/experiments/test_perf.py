import click
import pytest

from octoctl.errors import InputError, LabError
from octoplane.backends import choice
from tests.support import run, write


def numbers(printed):
    rows = [line.split() for line in printed.splitlines()]
    return [row for row in rows if row and row[0].isdigit()]


@pytest.mark.parametrize(
    ("flags", "unit", "scale"), [([], "MiB", 2**20), (["--report_gbits"], "Gb", 1e9 / 8)]
)
def test_write_bw_agrees_with_one_long_write(command, flags, unit, scale):
    _, printed = command("perf", "write_bw", "-b", "64K", "-e", "64K", "-n", 32, *flags)
    ((size, iterations, peak, average, mpps),) = [map(float, row) for row in numbers(printed)]
    goodput_gbps = run(workload=[write("2MiB", dst="nic3")])["flows"][0]["goodput_gbps"]
    assert f"BW peak[{unit}/sec]    BW average[{unit}/sec]   MsgRate[Mpps]" in printed
    assert (size, iterations) == (65536, 32)
    assert average * scale * 8e-9 == pytest.approx(goodput_gbps, rel=0.02)
    assert average * scale == pytest.approx(mpps * 1e6 * size, rel=1e-3)
    assert average <= peak < 100e9 / scale


@pytest.mark.parametrize(("ranks", "links"), [("0,1", 2), ("nic0,nic2", 4)])
@pytest.mark.parametrize("transport", ["mrc", "roce"])
def test_write_lat_is_one_way(command, ranks, links, transport):
    _, printed = command(
        "perf", "write_lat", "-e", 4, "-n", 5, "--ranks", ranks, "--transport", transport
    )
    rows = numbers(printed)
    assert [row[:2] for row in rows] == [["2", "5"], ["4", "5"]]
    assert all(len(row) == 9 and links <= float(row[4]) < links + 0.1 for row in rows)


@pytest.mark.parametrize(
    ("kind", "size", "count", "factor"),
    [("all_reduce", 262144, 65536, 4 / 3), ("all_to_all", 262140, 21845, 2 / 3)],
)
def test_collectives_have_the_columns_of_nccl_tests(command, kind, size, count, factor):
    _, printed = command("perf", kind, "-b", "64K", "-e", "256K", "-f", 4, "--ranks", "0,1,2")
    rows = [line.split() for line in printed.splitlines() if not line.startswith("#")]
    time_us, algbw, busbw, wrong = map(float, rows[1][5:9])
    assert [len(row) for row in rows] == [13, 13]
    assert rows[1][:2] == [str(size), str(count)]
    assert algbw == pytest.approx(size / time_us / 1e3, rel=0.01)
    assert (busbw, wrong) == (pytest.approx(algbw * factor, rel=0.01), 0)
    average = float(printed.partition("# Avg bus bandwidth    :")[2].split()[0])
    assert average == pytest.approx((float(rows[0][7]) + busbw) / 2, abs=0.01)


def test_a_failed_transfer_prints_no_figure(command, scenario):
    path = scenario(fabric={"planes": 1}, faults=[{"kind": "plane_down", "plane": 0}])
    with pytest.raises(LabError, match=r"failed at 2 bytes: .* retry limit"):
        command("perf", "write_lat", path)


@pytest.mark.parametrize(
    "flags",
    [["-b", "2M", "-e", "1M"], ["-b", 0], ["-e", "x"], ["--ranks", "0,1,2"], ["--ranks", "0,9"]],
)
def test_bad_options(command, flags):
    with pytest.raises((InputError, click.BadParameter)):
        command("perf", "write_bw", *flags)


def test_auto_passes_over_a_back_end_that_cannot_run_the_transport(command, monkeypatch):
    monkeypatch.setattr(choice, "obstacle", {"native": "it is missing"}.get)
    flags = ["-e", 2, "-n", 1, "--transport", "{kind: roce, pfc: true}", "--backend", "auto"]
    assert "Back end        : virtual" in command("perf", "write_lat", *flags)[1]
