"""P4Runtime's client arbitration: which client of a switch may write in one role."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from google.rpc import code_pb2
from p4.v1 import p4runtime_pb2

from octoctl.p4rt.entry import EntryError

ElectionId = tuple[int, int]


def election_id(message: Any) -> ElectionId | None:
    """Returns an election id as a number. An unset one is None, which unlike zero never wins."""
    if not message.HasField("election_id"):
        return None
    return message.election_id.high, message.election_id.low


@dataclass(eq=False)
class Client:
    """One client's stream. `notify` queues a `StreamMessageResponse` for it."""

    device_id: int
    role: str
    notify: Callable[[Any], None]
    election_id: ElectionId | None = None


class Election:
    """The clients of one role on one switch.

    The primary is the client that holds the highest id ever seen. When it leaves or lowers its
    id, there is none until a client bids at least as much.
    """

    def __init__(self) -> None:
        self._clients: list[Client] = []
        self._highest: ElectionId | None = None
        self._primary: Client | None = None

    def is_primary(self, claimed: ElectionId | None) -> bool:
        return self._primary is not None and claimed == self._primary.election_id

    def bid(self, client: Client, bid: ElectionId | None) -> None:
        """Adds a client to the election, or changes its id."""
        if bid is not None and any(c.election_id == bid for c in self._clients if c is not client):
            raise EntryError("that election id is in use")
        if client not in self._clients:
            self._clients.append(client)
        client.election_id = bid
        if bid is not None and (self._highest is None or bid >= self._highest):
            self._highest = bid
            self._elect(client)
        elif client is self._primary:
            self._elect(None)
        else:
            self._tell(client)

    def leave(self, client: Client) -> None:
        if client in self._clients:
            self._clients.remove(client)
        if client is self._primary:
            self._elect(None)

    def restart(self) -> None:
        """Forget the ids of past primaries, as a reboot does. Open streams stay open."""
        self._highest = self._primary.election_id if self._primary else None

    def _elect(self, primary: Client | None) -> None:
        self._primary = primary
        # The new primary must be the last to hear.
        for client in sorted(self._clients, key=lambda client: client is primary):
            self._tell(client)

    def _tell(self, client: Client) -> None:
        update = p4runtime_pb2.MasterArbitrationUpdate(device_id=client.device_id)
        if client.role:
            update.role.name = client.role
        if self._highest is not None:
            update.election_id.high, update.election_id.low = self._highest
        if self._primary is None:
            update.status.code, update.status.message = code_pb2.NOT_FOUND, "there is no primary"
        elif client is not self._primary:
            update.status.code = code_pb2.ALREADY_EXISTS
            update.status.message = "another client is the primary"
        else:
            update.status.code = code_pb2.OK
        client.notify(p4runtime_pb2.StreamMessageResponse(arbitration=update))
