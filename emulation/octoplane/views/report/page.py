"""`report.html`: the live page's views over a whole run, in one file that needs no network."""

from pathlib import Path
from typing import Any

from octoplane.records.event_log import read_events
from octoplane.views.report.headlines import blame, failures, warnings
from octoplane.views.report.tables import sheets
from octoplane.views.web.document import render
from octoplane.views.web.recording import Recording

_MAX_ROWS = 200


def render_report(result: dict[str, Any], directory: Path) -> str:
    recording = Recording(live=False)
    for event in read_events(directory):
        recording.add(event)
    return render(
        "report.html",
        "octoplane.views.report",
        nonce="report",
        result=result,
        warnings=warnings(result),
        failures=failures(result, _MAX_ROWS),
        blame=blame(result),
        sheets=sheets(result, _MAX_ROWS),
        recording={"fabric": recording.fabric(), "view": recording.view()},
    )
