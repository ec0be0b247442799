"""Reading the quantities that the optical commands take as flags."""

from collections.abc import Callable
from typing import TypeVar

from octoctl.errors import InputError
from octoplane.scenario.quantities import parse_rate_bps

T = TypeVar("T")


def read_flag(flag: str, parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


def read_rate_bps(flag: str, text: str) -> int:
    rate_bps = read_flag(flag, parse_rate_bps, text)
    if not 10**6 <= rate_bps <= 10**14:
        raise InputError(f"{flag} must be from 1Mb/s to 100Tb/s")
    return rate_bps
