"""Words a fault's outcome, the same in every view."""

from octoplane.records.events import OutcomeChanged
from octoplane.records.result import FaultResult
from octoplane.records.status import StandingFault


def outcome_text(fault: FaultResult | OutcomeChanged | StandingFault) -> str:
    """Returns a fault's outcome with its time. For an old result without one, none is guessed."""
    if fault.outcome is None:
        last_us = fault.bypassed_after_us
        return "-" if last_us is None else f"last met at +{last_us:,.1f} µs"
    outcome = fault.outcome
    if outcome == "stalled" and fault.stalled_for_us is not None:
        return f"stalled for {fault.stalled_for_us:,.1f} µs"
    if outcome == "bypassed" and fault.bypassed_after_us is not None:
        return f"bypassed in {fault.bypassed_after_us:,.1f} µs"
    return outcome
