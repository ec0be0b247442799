"""The terminal, the report and `compare` lead with failures, and call a stall a stall."""

import copy
import re

import pytest
from rich.console import Console

from octoplane.records.result import Result
from octoplane.studies import metrics
from octoplane.views.report.page import render_report
from octoplane.views.report.summary import print_summary
from tests.support import run, write

FABRIC = {"planes": 1, "t0": 2, "t1": 2, "nics_per_t0": 1}
CUT = {"kind": "link_down", "link": ["nic0", "p0-t0-0"], "at": "30us"}
JOB = {"kind": "training", "model": {"layers": 1, "hidden": 64, "sequence": 64}, "steps": 9}


def measure(result):
    return metrics.measure(Result.from_json(result))


def terminal(result):
    console = Console(record=True, width=200)
    print_summary(console, Result.from_json(result))
    return console.export_text()


def page(result, directory):
    """The report without its style and scripts."""
    return re.sub(
        r"(?s)<(script|style).*?</\1>", "", render_report(Result.from_json(result), directory)
    )


def test_a_stall_is_given_its_length_and_never_called_a_bypass(tmp_path):
    faults = [{**CUT, "for": "200us"}]
    result = run(fabric=FABRIC, workload=[write("1MiB", dst=1)], faults=faults, directory=tmp_path)
    stalled_us = result["faults"][0]["stalled_for_us"]
    for text in (terminal(result), page(result, tmp_path)):
        assert f"stalled for {stalled_us:.1f} µs" in text
        assert "bypass" not in text.lower()
    figures = measure(result)
    assert (figures["stall_us"], figures.get("bypass_us")) == (stalled_us, None)


def test_a_bypass_is_given_its_time():
    faults = [{**CUT, "link": ["p0-t0-0", "p0-t1-0"]}]
    result = run(fabric=FABRIC, workload=[write("1MiB", dst=1)], faults=faults)
    after_us = result["faults"][0]["bypassed_after_us"]
    assert f"bypassed in {after_us:.1f} µs" in terminal(result)
    assert (measure(result)["bypass_us"], measure(result).get("stall_us")) == (after_us, None)


@pytest.fixture(scope="module")
def failed_job(tmp_path_factory):
    directory = tmp_path_factory.mktemp("failed")
    return run(fabric=FABRIC, workload=[JOB], faults=[CUT], directory=directory), directory


def test_a_failed_job_leads_with_its_failure_and_has_no_step_time(failed_job):
    result, directory = failed_job
    (row,) = result["training"]
    assert 0 < row["steps"] == len(row["step_us"]) < row["planned_steps"] == 9
    assert row["median_us"] is row["p99_us"] is row["worst_us"] is None
    assert "retry limit" in row["error"]
    headline = f"FAILED training job (custom) on 2 GPUs, after {row['steps']} of 9 steps"
    lines = terminal(result).splitlines()
    assert lines[:2] == [headline, f"FAILED {row['error']}"]
    assert "Caused by link_down on nic0 - p0-t0-0 at 30.0 µs." in lines
    html = page(result, directory)
    assert html.index(headline) < html.index("<main>")


def test_a_result_without_the_newer_keys_shows_no_false_figure(failed_job):
    result, directory = copy.deepcopy(failed_job)
    (row,), (fault,) = result["training"], result["faults"]
    del result["warnings"], row["planned_steps"], row["error"]
    del fault["outcome"], fault["stalled_for_us"]
    row |= {"median_us": 77.7, "p99_us": 77.7, "worst_us": 77.7}
    for text in (terminal(result), page(result, directory)):
        assert "FAILED training job" in text
        assert "77.7" not in text
        assert "bypass" not in text.lower()
    assert not [name for name in measure(result) if name.startswith(("step", "bypass", "stall"))]


def test_one_failed_collective_leaves_a_run_without_a_bandwidth():
    ring = {"kind": "all_reduce", "size": "16KiB"}
    result = run(fabric=FABRIC, workload=[ring, {**ring, "at": "50us"}], faults=[CUT])
    assert [row["verified"] for row in result["collectives"]] == [True, False]
    assert terminal(result).startswith("FAILED all_reduce on 2 ranks\n")
    assert "busbw_gbps" not in measure(result)


@pytest.mark.parametrize(("scale", "warned"), [("0.1%", True), ("20%", False)])
def test_a_scaled_job_warns_when_latency_dominates(scale, warned, tmp_path):
    model = {"layers": 1, "hidden": 512, "sequence": 512}
    job = {**JOB, "model": model, "steps": 1, "scale": scale}
    result = run(fabric=FABRIC, workload=[job], directory=tmp_path)
    assert len(result["warnings"]) == warned
    for text in (terminal(result), page(result, tmp_path)):
        assert ("Warning: Latency dominates the training job" in text) == warned


def test_a_small_job_at_its_true_size_is_not_warned_of():
    assert run(fabric=FABRIC, workload=[JOB])["warnings"] == []
