"""Verdicts as `result.json` and `status --json` give them. docs/results.md has the keys."""

from collections.abc import Sequence
from typing import Any

from octoctl.model.outage import ScheduledOutage
from octoctl.model.units import microseconds
from octoplane.runtime.outcomes.verdict import Judge, Outcome, gravest
from octoplane.runtime.runtime import Runtime

Row = dict[str, Any]


def fault_rows(runtime: Runtime) -> list[Row]:
    """The result's `faults`."""
    judge = runtime.tracker.judge()
    return [_row(judge, each) for each in runtime.outages if not each.outage.planned]


def combined_row(judge: Judge, outages: Sequence[ScheduledOutage]) -> Row:
    """What has become so far of a fault that may have many outages, as a flap has."""
    rows = [_row(judge, each) for each in outages if each.number is not None]
    outcome = gravest(Outcome(row["outcome"]) for row in rows).value

    def longest(key: str) -> float | None:
        times = [row[key] for row in rows if row["outcome"] == outcome and row[key] is not None]
        return max(times, default=None)

    return {
        "outcome": outcome,
        "lost_packets": sum(row["lost_packets"] for row in rows),
        "bypassed_after_us": longest("bypassed_after_us"),
        "stalled_for_us": longest("stalled_for_us"),
    }


def _row(judge: Judge, scheduled: ScheduledOutage) -> Row:
    outage, ended_ps = scheduled.outage, scheduled.ended_ps
    outcome, stalled_ps, totals = judge.verdict(scheduled.number)

    def after(time_ps: int, start_ps: int | None) -> float | None:
        return None if time_ps < 0 or start_ps is None else microseconds(max(0, time_ps - start_ps))

    return {
        "kind": outage.kind,
        "target": outage.target,
        "at_us": microseconds(outage.at_ps),
        "began": scheduled.number is not None,
        "repaired_us": None if ended_ps is None else microseconds(ended_ps),
        "outcome": outcome.value,
        "lost_packets": totals.lost_data,
        "lost_frames": totals.lost_frames,
        "bypassed_after_us": after(totals.last_born_ps, outage.at_ps),
        "stalled_for_us": None if stalled_ps is None else microseconds(stalled_ps),
        "restored_after_us": after(totals.restored_ps, ended_ps),
    }
