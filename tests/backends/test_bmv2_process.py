"""What is said when BMv2 ends at once."""

import os

import pytest

from octoctl.model.errors import LabError
from octoplane.backends.mininet.bmv2_process import Bmv2Process
from octoplane.backends.mininet.seal import BMV2
from tests.lab.live.labs import until


@pytest.mark.parametrize(
    ("first_line", "message"),
    [
        ("Error while parsing command line arguments", "built with Thrift and nanomsg"),
        ("Starting", r"p0-t0-0 ended with status 1: b \| c \| d$"),
    ],
)
def test_the_cause_is_named(first_line, message, tmp_path, monkeypatch):
    program = tmp_path / BMV2
    program.write_text(f"#!/bin/sh\nprintf '%s\\n' '{first_line}' a b c d\nexit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", os.fspath(tmp_path))
    switch = Bmv2Process("p0-t0-0", 1, [])
    with pytest.raises(LabError, match=message):
        until(switch.check)
    switch.kill()
