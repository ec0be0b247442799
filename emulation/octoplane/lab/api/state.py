"""What the objects of one open lab share."""

from collections import deque
from dataclasses import dataclass

from octoctl.model.errors import InputError
from octoplane.runtime.runtime import Runtime


@dataclass(frozen=True)
class Completion:
    """A write that ended (`id` is what `write` returned), or an immediate that arrived
    (`id` is None). `nic` is where it happened."""

    id: int | None
    nic: str
    time_us: float
    length: int
    immediate: int | None
    error: str | None


class LabState:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime: Runtime | None = runtime
        self.completions: deque[Completion] = deque()
        self.writes_posted = 0
        self.writes_ended = 0

    @property
    def runtime(self) -> Runtime:
        if self._runtime is None:
            raise InputError("the lab is closed")
        return self._runtime

    def close(self) -> None:
        self._runtime = None
