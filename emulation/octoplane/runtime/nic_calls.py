"""What the runtime asks of a NIC. On Mininet these run in the NIC's host agent.

An agent imports a function's module when it is first called, so what is called while the
clock runs belongs in a light module such as this.
"""

from collections.abc import Callable
from pathlib import Path

from octoctl.model.errors import InputError, LabError
from octoplane.nic.memory import Buffer, Pattern, Region
from octoplane.nic.nic import Nic
from octoplane.nic.queue_pair import Connection, WriteRequest
from octoplane.nic.transport import Transport
from octoplane.transports.mrc import control


def register(nic: Nic, make: Callable[[], Region]) -> int:
    return nic.register(make())


def deregister(nic: Nic, key: int) -> None:
    nic.deregister(key)


def register_patterns(nic: Nic, blocks: list[tuple[int, int, bool]]) -> list[int]:
    """Each block is a size, a seed, and whether it is a source."""
    return [nic.register(Pattern(size, seed, filled=filled)) for size, seed, filled in blocks]


def release(nic: Nic, keys: list[int]) -> list[str]:
    """Deregister regions, and return their fingerprints."""
    fingerprints = [nic.regions[key].fingerprint() for key in keys]
    for key in keys:
        nic.deregister(key)
    return fingerprints


def destroy_qp(nic: Nic, qp: int) -> None:
    doomed = nic.qp(qp)
    control.retire_qp(nic, doomed)
    # A RoCE connection has a number for each of its QPs on the wire.
    for number in [number for number, each in nic.receivers.items() if each is doomed]:
        del nic.receivers[number]


def load_file(path: Path) -> Buffer:
    try:
        return Buffer(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def save_region(nic: Nic, key: int, path: Path) -> None:
    region = nic.regions[key]
    try:
        path.write_bytes(region.read(0, region.size))
    except OSError as error:
        raise LabError(f"cannot write {path}: {error.strerror}") from None


def read_region(nic: Nic, key: int, offset: int, length: int) -> bytes:
    return nic.regions[key].read(offset, length)


def write_region(nic: Nic, key: int, offset: int, data: bytes) -> None:
    nic.regions[key].write(offset, data)


def fingerprint(nic: Nic, key: int) -> str:
    return nic.regions[key].fingerprint()


def create_qp(nic: Nic, transport: Transport, connection: Connection) -> None:
    transport.create_qp(nic, connection)


def post_write(
    nic: Nic, qp: int, request: int, source: tuple[int, int], target: tuple[int, int], length: int,
    immediate: int | None,
) -> None:  # fmt: skip
    """`source` and `target` are each a key and an offset."""
    write = WriteRequest(request, nic.regions[source[0]], source[1], length, *target, immediate)
    nic.qp(qp).post_write(write, nic.now_ps)


def post_receives(nic: Nic, qp: int, count: int) -> None:
    nic.qp(qp).post_receives(count)


def counters(nic: Nic) -> list[int]:
    return nic.counters.numbers()
