"""MRC's traffic classes. The specification names them and leaves the numbers open."""

from typing import Final

NO_TRIM: Final = 8
TRIMMABLE: Final = 10
TRIMMABLE_RETX: Final = 12
TRIMMED: Final = 40
TRIMMED_LASTHOP: Final = 42
CONTROL: Final = 48
