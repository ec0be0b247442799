"""What a NIC tells its driver."""

from typing import NamedTuple


class Completed(NamedTuple):
    """The end of a posted write, or (with `request` None) the arrival of an immediate."""

    time_ps: int
    nic: int
    qp: int
    request: int | None
    length: int
    immediate: int | None = None
    error: str | None = None
