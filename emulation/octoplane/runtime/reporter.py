"""The base class of reporters."""

from collections.abc import Sequence

from octoplane.records.result import Sections
from octoplane.workloads.base import Flow


class Reporter:
    """Adds sections and warnings to the result when a run ends."""

    def report(self, flows: Sequence[Flow]) -> Sections:
        return Sections()

    def warnings(self, flows: Sequence[Flow]) -> list[str]:
        """Return sentences to add to the result's `warnings`."""
        return []
