"""Starts `octoplane up` in the background."""

import logging
import subprocess
import sys
import time
from pathlib import Path

from octoctl.model.errors import InputError, LabError
from octoplane.lab.live.address import claimed, lab_file, running_labs
from octoplane.lab.live.client import Message, ask

_log = logging.getLogger(__name__)

_POLL_S = 0.05
_BAD_INPUT = 2


def detach(name: str, arguments: list[str]) -> tuple[Message, str]:
    """Starts a lab and waits until it answers. Returns its status, and what it has printed."""
    with claimed(name):
        log_path = lab_file(name, "log")
    with log_path.open("w") as log:
        lab = subprocess.Popen(
            [sys.executable, "-m", "octoplane", "up", "--name", name, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    _log.info("started the lab as process %d, which logs to %s", lab.pid, log_path)
    try:
        while lab.poll() is None:
            if name in running_labs() and (status := ask(name, "status"))["pid"] == lab.pid:
                return status, _printed(log_path)
            time.sleep(_POLL_S)
    except KeyboardInterrupt:
        lab.terminate()
        raise
    said = _printed(log_path).rpartition("octoplane: ")[2].strip()
    failure = InputError if lab.returncode == _BAD_INPUT else LabError
    raise failure(said or f"the lab ended as it started, with status {lab.returncode}")


def _printed(log_path: Path) -> str:
    return log_path.read_text(errors="surrogateescape")
