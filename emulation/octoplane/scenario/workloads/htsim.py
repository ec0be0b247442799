"""Reading htsim's connection matrices (`.cm`, `.tm`)."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from octoctl.model.errors import InputError, suggest
from octoctl.model.units import SECOND, US
from octoplane.scenario.quantities import (
    parse_bytes,
    parse_number,
    parse_time_ps,
    parse_whole,
    read_named,
)
from octoplane.scenario.text import read_text
from octoplane.workloads.triggers import Message, Trigger, never_started

_MAX_BYTES: Final = 64 << 20
_HEADINGS: Final = ("nodes", "connections", "triggers", "failures")
_TRIGGER_KEYS: Final = ("trigger", "send_done_trigger", "recv_done_trigger")
_FLOW_KEYS: Final = ("id", "start", "size", "prio", "msg", *_TRIGGER_KEYS)
_TRIGGER_KINDS: Final = ("oneshot", "multishot", "barrier")
_PAIR: Final = re.compile(r"(\d+)->(\d+)", re.ASCII)
_UNIT: Final = re.compile(r"[kmgt]?i?b|bytes?|[pnuµμm]?s(ec)?")
_LONGEST_LINE: Final = 1000
_MAX_SIZE: Final = (1 << 31) - 1
# A second in microseconds and a microsecond in picoseconds: from here on, either is plausible.
_AMBIGUOUS_START: Final = 10**6


def read_matrix(
    path: Path, start_unit: str | None, nics: int
) -> tuple[list[Message], dict[int, Trigger]]:
    """With no `start_unit`, times are microseconds unless they look like picoseconds."""
    reader = _Reader(path, start_unit)
    for number, line in enumerate(_lines(path), start=1):
        if line:
            with reader.blame(number):
                reader.take(number, _words(line))
    reader.check_counts()
    reader.check_references(nics)
    return reader.messages, reader.triggers


def count_flows(path: Path) -> int:
    """Many times quicker than reading them."""
    return sum("->" in line for line in _lines(path))


def _lines(path: Path) -> list[str]:
    """In lower case, and without comments. A spreadsheet puts semicolons between the words."""
    text = read_text(path, _MAX_BYTES).lower().replace(";", " ").replace("→", "->")
    return [line.partition("#")[0].strip() for line in text.split("\n")]


def _words(line: str) -> list[str]:
    if len(line) > _LONGEST_LINE:
        raise InputError(f"a line may have {_LONGEST_LINE:,} characters; give each flow its own")
    return "->".join(part.strip() for part in line.split("->")).split()


class _Reader:
    def __init__(self, path: Path, start_unit: str | None) -> None:
        self.messages: list[Message] = []
        self.triggers: dict[int, Trigger] = {}
        self._path = path
        self._start_unit = start_unit
        # Each heading's number and line.
        self._header: dict[str, tuple[int, int]] = {}
        self._lines: list[int] = []
        self._by_id: dict[int, int] = {}

    @contextmanager
    def blame(self, line: int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self._path}:{line}: {error}") from None

    def take(self, line: int, words: list[str]) -> None:
        first = words[0].removesuffix(":")
        if first in _HEADINGS:
            if first in self._header or len(words) != 2:
                raise InputError(f"{first.title()} must come once, followed by one number")
            self._header[first] = (_whole(first.title(), words[1]), line)
        elif first == "trigger":
            self._take_trigger(words[1:])
        elif first == "failure":
            raise InputError(
                "a failure line names a link of htsim's own fat tree; remove it, and give "
                "the scenario a link_down fault instead"
            )
        elif pair := _PAIR.fullmatch(first):
            src, dst = (_whole("a node", text) for text in pair.groups())
            self.messages.append(self._message(src, dst, _keys(words[1:])))
            self._lines.append(line)
        elif self._header or not _is_title(words):
            hint = suggest(first[:40], (*_HEADINGS, "trigger")) or "; a comment starts with #"
            raise InputError(f"expected a heading, SRC->DST or a trigger, not {first[:40]}{hint}")

    def check_counts(self) -> None:
        for heading in _HEADINGS[:2]:
            if heading not in self._header:
                raise InputError(f"{self._path}:1: the header has no {heading.title()} line")
        found = {"connections": len(self.messages), "triggers": len(self.triggers), "failures": 0}
        wrong = [name for name in found if self._header.get(name, (0, 1))[0] != found[name]]
        if wrong:
            said = " and ".join(f"{self._header.get(name, (0, 1))[0]} {name}" for name in wrong)
            has = " and ".join(str(found[name]) for name in wrong)
            with self.blame(self._header.get(wrong[0], (0, 1))[1]):
                raise InputError(f"the header says {said}, but the file has {has}")
        if not self.messages:
            raise InputError(f"{self._path}: it has no connections")

    def check_references(self, nics: int) -> None:
        nodes = self._header["nodes"][0]
        for line, message in zip(self._lines, self.messages, strict=True):
            with self.blame(line):
                node = max(message.src, message.dst)
                if node >= nodes:
                    raise InputError(f"no node {node}: the header says {nodes}, counted from 0")
                if node >= nics:
                    raise InputError(
                        f"node {node} is nic{node}, and the fabric has {nics} NICs; "
                        f"give the scenario a fabric with {nodes}"
                    )
                for trigger in (message.trigger, message.on_sent, message.on_received):
                    if trigger is not None and trigger not in self.triggers:
                        raise InputError(f"trigger {trigger} is not declared")
        for stuck in never_started(self.messages, self.triggers):
            with self.blame(self._lines[stuck]):
                trigger = self.messages[stuck].trigger
                raise InputError(f"trigger {trigger} never fires often enough to start this flow")

    def _take_trigger(self, words: list[str]) -> None:
        kinds = [word for word in words if word in _TRIGGER_KINDS]
        rest = [word for word in words if word not in _TRIGGER_KINDS]
        wanted = ["count", "id"] if kinds == ["barrier"] else ["id"]
        if len(kinds) != 1 or len(rest) % 2 or sorted(rest[::2]) != wanted:
            raise InputError("expected trigger id T, then oneshot, multishot or barrier count K")
        values = {key: _whole(key, text) for key, text in zip(rest[::2], rest[1::2], strict=True)}
        if values["id"] in self.triggers:
            raise InputError(f"trigger {values['id']} is declared twice")
        if values.get("count") == 0:
            raise InputError("count must be at least 1")
        self.triggers[values["id"]] = Trigger(kinds == ["multishot"], values.get("count", 1))

    def _message(self, src: int, dst: int, keys: dict[str, str]) -> Message:
        if src == dst:
            raise InputError(f"node {src} cannot send to itself")
        if ("start" in keys) == ("trigger" in keys):
            raise InputError("a flow needs either start or trigger")
        numbers = {
            key: _whole(key, text, parse_bytes if key == "size" else parse_whole)
            for key, text in keys.items()
            if key != "start"
        }
        if not 0 < numbers.get("size", 0) <= _MAX_SIZE:
            raise InputError(f"a flow needs a size from 1 to {_MAX_SIZE}; a run cannot be endless")
        position = connection = len(self.messages)
        if "id" in numbers:
            connection = self._by_id.setdefault(numbers["id"], position)
        if connection != position:
            first = self.messages[connection]
            if "msg" not in keys or (first.src, first.dst) != (src, dst):
                raise InputError(
                    f"id {numbers['id']} is taken by line {self._lines[connection]}; only a msg "
                    "between the same nodes may repeat it"
                )
        start_ps = self._start_ps(keys["start"]) if "start" in keys else 0
        triggers = (numbers.get(key) for key in _TRIGGER_KEYS)
        return Message(src, dst, numbers["size"], connection, start_ps, *triggers)

    def _start_ps(self, text: str) -> int:
        if text[-1].isalpha():
            start_ps = read_named("start", parse_time_ps, text)
        else:
            start = read_named("start", parse_number, text)
            if self._start_unit is None and start >= _AMBIGUOUS_START:
                raise InputError(
                    f"start {text} could be picoseconds (htsim_ndp) or microseconds (htsim_uec); "
                    "set start_unit to ps or us"
                )
            start_ps = round(start * (1 if self._start_unit == "ps" else US))
        if start_ps > 3600 * SECOND:
            raise InputError(f"start {text} is more than an hour; check start_unit")
        return start_ps


def _is_title(words: list[str]) -> bool:
    """Anything but a misspelt heading. The header's counts show if a line was lost as a title."""
    return len(words) != 2 or not words[1].isdecimal() or not suggest(words[0], _HEADINGS)


def _keys(words: list[str]) -> dict[str, str]:
    keys: dict[str, str] = {}
    position = 0
    while position < len(words):
        key, value = (*words[position : position + 2], None)[:2]
        assert key is not None
        if key not in _FLOW_KEYS:
            raise InputError(f"unknown key {key[:40]}{suggest(key, _FLOW_KEYS)}")
        if key in keys:
            raise InputError(f"{key} is given twice")
        if value is None or value in _FLOW_KEYS:
            if key != "msg":
                raise InputError(f"{key} has no value")
            value = None
        keys[key] = value or "0"
        position += 1 if value is None else 2
        if position < len(words) and _UNIT.fullmatch(words[position]):
            keys[key] += words[position]
            position += 1
    return keys


def _whole(key: str, text: str, parse: Callable[[str], int] = parse_whole) -> int:
    return int(text) if text.isdecimal() else read_named(key, parse, text)
