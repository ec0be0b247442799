"""The parts of a result that controllers report."""

from collections.abc import Sequence

from octoctl.control.plane import Controller
from octoplane.records.result import Sections
from octoplane.runtime.controller_records import report_sections
from octoplane.runtime.reporter import Reporter
from octoplane.workloads.base import Flow


class ControllerReports(Reporter):
    """Adds each controller's report to the result."""

    def __init__(self, controllers: Sequence[Controller]) -> None:
        self._controllers = controllers

    def report(self, flows: Sequence[Flow]) -> Sections:
        sections = Sections()
        for controller in self._controllers:
            if (report := controller.report()) is not None:
                sections |= report_sections(report)
        return sections
