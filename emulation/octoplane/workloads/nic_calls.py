"""What an exchange asks of a NIC. On Mininet these run in the NIC's host agent."""

from octoplane.nic.memory import Pattern
from octoplane.nic.nic import Nic


def register_patterns(nic: Nic, blocks: list[tuple[int, int, bool]]) -> list[int]:
    """Each block is a size, a seed, and whether it is a source."""
    return [nic.register(Pattern(size, seed, filled=filled)) for size, seed, filled in blocks]


def release(nic: Nic, keys: list[int]) -> list[str]:
    """Returns the regions' fingerprints."""
    fingerprints = [nic.regions[key].fingerprint() for key in keys]
    for key in keys:
        nic.deregister(key)
    return fingerprints
