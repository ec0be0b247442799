"""A connection between two NICs."""

from typing import NamedTuple

# A source and a destination NIC, by number.
Pair = tuple[int, int]


class Channel(NamedTuple):
    """A connected pair of QPs, seen from one end. NICs are numbers."""

    src: int
    dst: int
    src_qp: int
    dst_qp: int

    @property
    def pair(self) -> Pair:
        return self.src, self.dst

    @property
    def reversed(self) -> "Channel":
        return Channel(self.dst, self.src, self.dst_qp, self.src_qp)
