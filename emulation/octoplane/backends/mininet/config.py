"""The first message to a new lab."""

from typing import NamedTuple

from octoplane.backends.base import LabConfig


class MininetConfig(NamedTuple):
    kind: str
    lab_config: LabConfig
    slowdown: float
    capture_fd: int | None
