"""A part of the controller that runs beside the workloads."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from octoplane.runtime.runtime import Runtime
from octoplane.workloads.base import Flow


class Service(ABC):
    """It runs once, and does not keep a run going."""

    @abstractmethod
    def prepare(self, runtime: Runtime) -> None:
        """Set timers and hooks. It is called before any fault or workload is."""

    def report(self, runtime: Runtime, flows: Sequence[Flow]) -> dict[str, Any]:
        """Keys to add to the result."""
        return {}

    def warnings(self, flows: Sequence[Flow]) -> list[str]:
        """Sentences to add to the result's `warnings`."""
        return []
