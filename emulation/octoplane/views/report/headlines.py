"""What a reader must learn before any figure: failures, warnings, and each fault's outcome."""

from collections.abc import Iterator
from typing import Any

Row = dict[str, Any]

# How the errors of flows begin that failed for another's sake.
_KNOCK_ON = ("abandoned", "never started")


def outcome_text(fault: Row) -> str:
    """A fault's outcome with its time. For a result that has no `outcome`, none is guessed."""
    if "outcome" not in fault:
        last_us = fault["bypassed_after_us"]
        return "-" if last_us is None else f"last met at +{last_us:,.1f} µs"
    outcome: str = fault["outcome"]
    if outcome == "stalled" and fault["stalled_for_us"] is not None:
        return f"stalled for {fault['stalled_for_us']:,.1f} µs"
    if outcome == "bypassed" and fault["bypassed_after_us"] is not None:
        return f"bypassed in {fault['bypassed_after_us']:,.1f} µs"
    return outcome


def failed_flows(result: Row) -> list[Row]:
    """Those that failed by themselves come first. Each has an `error`."""
    failed = [{"error": "not verified", **flow} for flow in result["flows"] if not flow["verified"]]
    return sorted(failed, key=lambda flow: flow["error"].startswith(_KNOCK_ON))


def failures(result: Row, most_flows: int) -> list[str]:
    """The jobs that failed, the flows that did, and the faults that were to blame."""
    failed = failed_flows(result)
    lines = [f"{flow['src']} → {flow['dst']}: {flow['error']}" for flow in failed[:most_flows]]
    if len(failed) > most_flows:
        lines.append(f"{len(failed) - most_flows:,} more of the {len(result['flows']):,} flows")
    return [*_failed_jobs(result), *lines]


def blame(result: Row) -> str | None:
    faults = [fault for fault in result["faults"] if fault.get("outcome") == "failed"]
    if not faults:
        return None
    more = f", and {len(faults) - 1:,} more" if len(faults) > 1 else ""
    return "Caused by {kind} on {target} at {at_us:,.1f} µs".format_map(faults[0]) + f"{more}."


def warnings(result: Row) -> list[str]:
    """The result's own sentences, after that on fidelity."""
    fidelity, found = result["fidelity"], list(result.get("warnings", ()))
    if not fidelity["ok"]:
        behind = (
            f"this machine fell behind (by up to {fidelity['worst_late_us']} µs; "
            f"{result['counters']['host_drops']} host drops), so do not trust the timings. "
            f"Try --slowdown {fidelity['suggested_slowdown']}."
        )
        found.insert(0, behind)
    return [f"Warning: {warning}" for warning in found]


def _failed_jobs(result: Row) -> Iterator[str]:
    def failed(key: str) -> list[Row]:
        return [row for row in result.get(key, ()) if not row["verified"]]

    for row in failed("training"):
        of = f" of {row['planned_steps']:,}" if "planned_steps" in row else ""
        job = f"training job ({row['model']}) on {row['gpus']:,} GPUs"
        yield f"{job}, after {row['steps']:,}{of} steps"
    for row in failed("collectives"):
        yield f"{row['kind']} on {row['ranks']:,} ranks"
    for row in failed("moe"):
        yield f"mixture of experts on {row['ranks']:,} ranks"
