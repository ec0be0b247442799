"""Sends commands to a live lab. A request and its reply are one line of JSON each.

Every lab command imports this module, and an HTTP client would slow each one's start.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from typing import Any

from octoctl.model.errors import InputError, LabError, suggest
from octoplane.lab.live.address import dial, flag, running_labs

Message = dict[str, Any]


def ask(name: str, do: str, **details: object) -> Message:
    with asking(name, do, **details) as (reply, _):
        return reply


@contextmanager
def asking(name: str, do: str, **details: object) -> Iterator[tuple[Message, BufferedReader]]:
    """Sends a command, and yields its reply and the stream of whatever the lab sends next."""
    connection = dial(name)
    if connection is None:
        raise _not_up(name)
    with connection, connection.makefile("rb") as stream:
        try:
            connection.sendall(json.dumps({"do": do, **details}).encode() + b"\n")
            reply = json.loads(stream.readline())
        except (ConnectionError, ValueError):
            raise LabError(f"the lab {name} ended before it answered") from None
        if "error" in reply:
            raise (InputError if reply["bad_input"] else LabError)(reply["error"])
        yield reply["result"], stream


def _not_up(name: str) -> InputError:
    others = running_labs()
    if not others:
        return InputError(f"no lab is up; start one with `octoplane up{flag(name)}`")
    hint = suggest(name, others) or f"; --name takes {', '.join(others)}"
    return InputError(f"no lab named {name} is up{hint}")
