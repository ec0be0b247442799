"""The errors that reach a user as one message."""

import difflib
from collections.abc import Iterable


class OctoplaneError(Exception):
    """Base of every error that Octoplane raises on purpose."""


class InputError(OctoplaneError):
    """Bad input or a missing prerequisite."""


class LabError(OctoplaneError):
    """A running lab broke: a process died, a switch refused a write, the disk filled."""


def require_within(name: str, value: int, least: int, most: int) -> None:
    if not least <= value <= most:
        raise InputError(f"{name} must be from {least} to {most}, not {value}")


def require_at_most(count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError(f"that makes {count:,} {what}, and the limit is {most:,}")


def suggest(name: str, known: Iterable[str]) -> str:
    """A clause to end a message with, naming the nearest valid name if one is near."""
    nearest = difflib.get_close_matches(name.lower(), list(known), n=1, cutoff=0.5)
    return f"; did you mean {nearest[0]}?" if nearest else ""
