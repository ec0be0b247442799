"""Triggers let messages start one another, as in htsim."""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Trigger(NamedTuple):
    """A multishot releases its next message at every firing. Any other releases them all at
    firing number `firings`: a oneshot is a barrier of one."""

    multishot: bool
    firings: int


class Message(NamedTuple):
    """Messages with one `connection` share a QP. The last three are numbers of triggers."""

    src: int
    dst: int
    size: int
    connection: int
    start_ps: int
    trigger: int | None = None
    on_sent: int | None = None
    on_received: int | None = None


class Triggers:
    """It tracks the messages, by position, that still wait for each trigger."""

    def __init__(self, messages: Sequence[Message], triggers: Mapping[int, Trigger]) -> None:
        self._triggers = triggers
        self._firings: Counter[int] = Counter()
        self._waiting: defaultdict[int, deque[int]] = defaultdict(deque)
        for position, message in enumerate(messages):
            if message.trigger is not None:
                self._waiting[message.trigger].append(position)

    def fire(self, number: int | None) -> list[int]:
        """Returns the messages that this releases."""
        if number is None or not self._waiting[number]:
            return []
        trigger = self._triggers[number]
        if trigger.multishot:
            return [self._waiting[number].popleft()]
        self._firings[number] += 1
        return list(self._waiting.pop(number)) if self._firings[number] == trigger.firings else []

    def waiting(self) -> list[int]:
        return sorted(position for queue in self._waiting.values() for position in queue)


def never_started(messages: Sequence[Message], triggers: Mapping[int, Trigger]) -> list[int]:
    """Return the messages that would wait for ever even if none failed."""
    state = Triggers(messages, triggers)
    running = [position for position, message in enumerate(messages) if message.trigger is None]
    while running:
        message = messages[running.pop()]
        running += state.fire(message.on_sent) + state.fire(message.on_received)
    return state.waiting()
