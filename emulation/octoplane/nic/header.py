"""Where a transport's header keeps the fields by which the cables account for lost packets."""

from typing import NamedTuple


class Bits(NamedTuple):
    """A big-endian field of at most 32 bits. `offset` is in bits from the header's start."""

    offset: int
    width: int


class HeaderLayout(NamedTuple):
    """The header that follows UDP in each of a transport's packets. No forwarding depends on it."""

    length_bytes: int
    # The opcode is one byte, this many bytes into the header.
    opcode_at: int
    dst_qp: Bits
    psn: Bits
    data_opcodes: frozenset[int]
    # Acknowledgements, positive or negative.
    answer_opcodes: frozenset[int]
