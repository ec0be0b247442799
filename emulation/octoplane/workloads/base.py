"""The interface of a workload, and the record of one flow."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from octoplane.runtime.runtime import Channel, Runtime

# A RETH gives a message's length in 32 bits, and verbs allow 2 GiB.
LONGEST_MESSAGE_BYTES = 1 << 31
WRONG_BYTES = "the bytes received differ from those sent"


@dataclass
class Flow:
    """Bytes from one NIC to another, by number. It ends with `finish_ps` or with `error`."""

    src: int
    dst: int
    bytes: int
    start_ps: int = 0
    finish_ps: int | None = None
    error: str | None = None
    verified: bool = False


def log_flow(
    runtime: Runtime, event: str, time_ps: int, channel: Channel, **details: object
) -> None:
    ends = {"src": f"nic{channel.src}", "dst": f"nic{channel.dst}", "src_qp": channel.src_qp}
    runtime.log.add(time_ps, event, **ends, **details)


class Workload(ABC):
    """Its `flows` are listed from the start, and filled in as it runs. It runs once."""

    flows: list[Flow]

    @abstractmethod
    def prepare(self, runtime: Runtime) -> None:
        """Register memory, connect QPs and set the first timers."""

    @property
    @abstractmethod
    def done(self) -> bool:
        """Whether every flow has finished or failed."""

    @abstractmethod
    def verify(self, runtime: Runtime, directory: Path | None) -> None:
        """Set `verified` on each flow, and save what the user asked for into `directory`."""

    def report(self) -> dict[str, list[dict[str, Any]]]:
        """Rows to append to lists in the result, by key."""
        return {}

    def warnings(self) -> list[str]:
        """Sentences that a reader of its figures must see first."""
        return []
