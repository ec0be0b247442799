"""The first message to a new lab."""

from typing import NamedTuple

from octoplane.backends.base import Blueprint


class Order(NamedTuple):
    kind: str
    blueprint: Blueprint
    slowdown: float
    capture_fd: int | None
