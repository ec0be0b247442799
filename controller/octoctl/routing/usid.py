"""uSIDs, and the addresses made of them.

A Clos uSID reads in hex as role, plane and a two-digit index: `a307` is T0 7 of plane 3,
`c301` its T1 1, and `e302` downlink 2 of whichever T0 sees it. Indices from 256 to 511
use the next letter: `b`, `d` and `f`.
"""

from enum import IntEnum
from functools import cache
from typing import Final

LOCATOR: Final = 0xFCBB_BB00
USIDS_PER_CONTAINER: Final = 6
PLANE_SHIFT: Final = 8
MAX_PLANES: Final = 16
MAX_ROLE_INDEX: Final = 512

_NIC_PREFIX: Final = 0xFD00 << 112


class Role(IntEnum):
    T0 = 0xA
    T1 = 0xC
    DOWNLINK = 0xE


@cache
def usid(role: Role, plane: int, index: int) -> int:
    return (role + (index >> 8)) << 12 | plane << PLANE_SHIFT | index & 0xFF


def sid(value: int) -> int:
    """The /48 that a switch matches."""
    return LOCATOR << 16 | value


def containers(usids: tuple[int, ...]) -> list[int]:
    """A path as IPv6 addresses, in the order used: the locator and six uSIDs each."""
    addresses = []
    for start in range(0, len(usids), USIDS_PER_CONTAINER):
        address = LOCATOR << 96
        for position, value in enumerate(usids[start : start + USIDS_PER_CONTAINER]):
            address |= value << (80 - 16 * position)
        addresses.append(address)
    return addresses


def mac(value: int) -> int:
    """The MAC address of the link end with this uSID: 02:00:00:00 and the uSID."""
    return 0x02 << 40 | value


def nic_address(number: int) -> int:
    """NIC n is fd00::1:n, with n in hex, on every plane."""
    return _NIC_PREFIX + 0x1_0000 + number


@cache
def nic_address_bytes(number: int) -> bytes:
    return nic_address(number).to_bytes(16, "big")


def nic_number(address: int) -> int:
    return address - nic_address(0)
