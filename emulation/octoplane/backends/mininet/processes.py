"""Forking, and moving between network namespaces."""

import ctypes
import os
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

_CLONE_NEWNET = 0x4000_0000


def fork(work: Callable[[], None], *, closing: Iterable[Connection] = ()) -> int:
    """Run `work` in a child, which shares the modules already imported. The child must not
    hold others' connections, or their deaths would go unnoticed."""
    pid = os.fork()
    if pid:
        return pid
    status = 0
    try:
        for connection in closing:
            connection.close()
        work()
    except (EOFError, ConnectionError):
        pass  # The lab is closing.
    except BaseException:
        traceback.print_exc()
        status = 1
    os._exit(status)


def join_network_of(pid: int) -> None:
    with open(f"/proc/{pid}/ns/net", "rb") as namespace:
        _join(namespace.fileno())


@contextmanager
def in_network_of(pid: int) -> Iterator[None]:
    """Sockets opened and programs run inside belong to that process's network namespace."""
    with open("/proc/thread-self/ns/net", "rb") as home:
        join_network_of(pid)
        try:
            yield
        finally:
            _join(home.fileno())


def _join(namespace_fd: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace_fd, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot enter a network namespace")
