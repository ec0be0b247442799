"""`octoplane paper`. The whole suite is too long for a test, so most of it is run shrunken."""

import json
from dataclasses import replace

import pytest

from octoplane.scenario.catalogue import bundled_scenarios
from octoplane.scenario.plan import make_plan
from octoplane.studies.paper.page import Page
from octoplane.studies.paper.suite import EXPERIMENTS
from octoplane.studies.paper.trial import Outcome, Trial, run_trial
from tests.support import octoplane, result_in, write

TRIALS = [trial for experiment in EXPERIMENTS.values() for trial in experiment.trials.values()]


def test_every_bundled_scenario_is_in_an_experiment():
    bundled = {name for name in bundled_scenarios() if name.startswith("paper/")}
    assert {f"paper/{trial.scenario}" for trial in TRIALS} == bundled


@pytest.mark.parametrize("name", ["all-reduce", "all-to-all", "incast", "permutation"])
def test_roce_gets_the_same_bandwidth_as_mrc(name):
    plans = [make_plan(trial.document()) for trial in EXPERIMENTS[name].trials.values()]
    assert {plan.lab_config.transport.name for plan in plans} == {"mrc", "roce"}
    for plan in plans:
        assert sum(wire.rate_bps for wire in plan.lab_config.fabric.ports("nic0")) == 400e9


def test_goodput_comes_from_the_bytes_placed():
    outcome = Outcome({}, [0, 10, 20, 30, 40], [[0, n * n * 12_500] for n in range(5)], [])
    assert outcome.series(1) == outcome.series() == {10: 20, 30: 60}
    assert outcome.goodput_gbps(0, 40, 0) == 0


def test_the_lossy_link_is_on_a_path_that_the_qp_uses():
    fault = {**Trial("lossy-path").document().data["faults"][0], "at": "0us"}
    outcome = run_trial(Trial("lossy-path", {"workload": [write("2MiB")], "faults": [fault]}))
    assert outcome.losses
    assert outcome.result.counters.evs_retired


def test_the_command_writes_a_page_whose_verdict_follows_the_run(tmp_path):
    done = octoplane("paper", "ECN_move", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    (row,) = json.loads((tmp_path / "paper.json").read_text())["experiments"]["ecn-move"]["rows"]
    page = (tmp_path / "report.html").read_text()
    assert row["agrees"]
    assert all(row["ours"] in text for text in (page, done.stdout))
    assert "http" not in page.partition("base64,")[0]
    assert (tmp_path / "ecn-move.png").read_bytes().startswith(b"\x89PNG")

    # With one T1 the first flow has nowhere to go.
    experiment = EXPERIMENTS["ecn-move"]
    cornered = run_trial(Trial("ecn-move", {"fabric": {"planes": 1, "t1": 1}}))
    assert not experiment.rows({"one T1": cornered})[0].agrees


def test_a_changed_trial_is_written_out_and_runs_the_same(tmp_path):
    small = {"workload": [{"kind": "all_to_all", "size": "128KiB"}]}
    experiment = EXPERIMENTS["all-to-all"]
    trials = {k: Trial(t.scenario, {**t.changes, **small}) for k, t in experiment.trials.items()}
    outcomes = {label: run_trial(trial) for label, trial in trials.items()}
    rows = Page(tmp_path).add(replace(experiment, trials=trials), outcomes)
    assert all(row.ours in (tmp_path / "table.md").read_text() for row in rows)
    scenario = tmp_path / "all-to-all-roce-16-qps-1-loss.yaml"
    octoplane("run", scenario, "--backend", "virtual", "--out", tmp_path / "again")
    assert (
        result_in(tmp_path / "again")["flows"]
        == outcomes["RoCE, 16 QPs, 1% loss"].result.to_json()["flows"]
    )


def test_an_unknown_experiment_is_named_before_anything_is_written(tmp_path):
    done = octoplane("paper", "incats", "--out", tmp_path / "out")
    assert (done.returncode, "incast" in done.stderr) == (2, True)
    assert not (tmp_path / "out").exists()
