"""The base class of reporters."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from octoplane.workloads.base import Flow


class Reporter:
    """Adds keys and warnings to the result when a run ends."""

    def report(self, flows: Sequence["Flow"]) -> dict[str, Any]:
        """Return keys to add to the result."""
        return {}

    def warnings(self, flows: Sequence["Flow"]) -> list[str]:
        """Return sentences to add to the result's `warnings`."""
        return []
