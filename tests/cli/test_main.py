"""The help's headings, and the diagnostic log."""

import re

import pytest

from octoplane.cli import main
from tests.lab.live.labs import said
from tests.support import octoplane


def test_help_lists_every_command_once_under_a_heading():
    text = said("--help")
    assert sorted(re.findall(r"^  ([a-z]+)  ", text, re.MULTILINE)) == sorted(
        main.octoplane.commands
    )
    assert re.search(r"^Start here:\n(  .*\n)*  run ", text, re.MULTILINE)


@pytest.mark.parametrize(
    ("before", "after", "levels"),
    [
        ([], [], set()),
        (["-v"], [], {"INFO"}),
        ([], ["--verbose"], {"INFO"}),
        ([], ["-vv"], {"INFO", "DEBUG"}),
        (["-v"], ["-v"], {"INFO", "DEBUG"}),
    ],
)
def test_the_log_goes_to_standard_error_only_when_asked_for(tmp_path, before, after, levels):
    path = tmp_path / "demand\x1b[2J.csv"
    path.write_text("0,1\n2,0\n")
    done = octoplane(*before, "schedule", path, "--json", *after)
    assert done.returncode == 0
    assert done.stdout.startswith("{")
    assert {line.split()[1] for line in done.stderr.splitlines()} == levels
    assert "\x1b" not in done.stderr


def test_a_detached_lab_logs_to_its_own_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    (tmp_path / "lab.yaml").write_text("workload: [{kind: write, src: 0, dst: 2, size: 1MiB}]")
    options = ["--detach", "--backend=virtual", "--slowdown=6000", f"--out={tmp_path / 'out'}"]
    try:
        assert said("-v", "up", tmp_path / "lab.yaml", *options).startswith("Back end: virtual")
    finally:
        octoplane("down")
    assert "listening for commands" in (tmp_path / "octoplane/default.log").read_text()
