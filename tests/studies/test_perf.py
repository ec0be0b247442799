import re

import click
import numpy as np
import pytest

from octoctl.model.errors import InputError, LabError
from octoplane.backends import choice
from octoplane.records.result import CollectiveResult
from octoplane.studies.perf_columns import latency_row, nccl_row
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
    [("all_reduce", 262144, 65536, 4 / 3), ("all_to_all", 262128, 21844, 2 / 3)],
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


@pytest.mark.parametrize(
    ("kind", "wanted", "size", "count"),
    [
        ("all_reduce", 1003, 1000, 250),
        ("all_gather", 1000, 960, 60),
        ("reduce_scatter", 1000, 960, 60),
        ("all_to_all", 1000, 960, 60),
        ("all_gather", 63, 0, 0),
    ],
)
def test_sizes_are_rounded_as_nccl_tests_rounds_them(command, kind, wanted, size, count):
    _, printed = command("perf", kind, "-b", wanted, "-e", wanted)
    assert [row[:2] for row in numbers(printed)] == [[str(size), str(count)]]


def test_the_header_has_the_lines_that_parsers_look_for(command):
    _, printed = command("perf", "all_to_all", "-e", 5000, "-f", 4, "-n", 2, "--ranks", "3,1")
    lines = printed.splitlines()
    assert lines[:2] == [
        "# Collective test starting: alltoall_perf",
        "# nThread 1 nGpus 1 minBytes 1024 maxBytes 5000 step: 4(factor) warmup iters: 0 "
        "iters: 2 agg iters: 1 validation: 1 graph: 0",
    ]
    ranks = re.findall(r"Rank +(\d+) Group +0 Pid +\d+ on +(\S+) device +0 \[\S+\] \S", printed)
    assert ranks == [("0", "nic3"), ("1", "nic1")]
    assert lines[-1] == "# Collective test concluded: alltoall_perf"


@pytest.mark.parametrize(
    ("time_us", "shown"),
    [(9999.99, "9999.99"), (12345.67, "12345.7"), (1234567.8, "1234568"), (2.5e7, "2.5e+07")],
)
def test_a_long_time_gives_up_decimals(time_us, shown):
    row = CollectiveResult(
        kind="all_gather",
        ranks=2,
        bytes=64,
        iterations=1,
        start_us=0,
        finish_us=time_us,
        time_us=time_us,
        algbw_gbps=8,
        busbw_gbps=4,
        verified=True,
    )
    assert nccl_row(row, 4).split()[5:8] == [shown, "1.00", "0.50"]


@pytest.mark.parametrize(
    ("samples", "least_most_median_mean", "percentiles"),
    [
        ([900, 3, 1, 50, 2], [1, 50, 2, 2], [50, 50]),
        (range(1, 1003), [1, 1001, 500.5, 500.5], [991, 1000]),
        ([7], [7, 7, 7, 7], [7, 7]),
    ],
)
def test_latencies_are_summed_up_as_in_perftest(samples, least_most_median_mean, percentiles):
    row = [float(cell) for cell in latency_row(2, np.array(samples, float)).split()]
    assert (row[2:6], row[7:]) == (least_most_median_mean, percentiles)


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
