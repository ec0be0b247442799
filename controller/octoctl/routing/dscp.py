"""MRC's traffic classes. The specification names them and leaves the numbers open."""

from typing import Final, NamedTuple

NO_TRIM: Final = 8
TRIMMABLE: Final = 10
TRIMMABLE_RETX: Final = 12
TRIMMED: Final = 40
TRIMMED_LASTHOP: Final = 42
CONTROL: Final = 48


class TrimmedDscps(NamedTuple):
    """The two classes that a switch gives trimmed packets. A scenario may renumber them."""

    in_fabric: int = TRIMMED
    last_hop: int = TRIMMED_LASTHOP


DEFAULT_TRIMMED: Final = TrimmedDscps()
