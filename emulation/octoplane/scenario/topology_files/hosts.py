"""Decides which nodes of a topology file are hosts, and says where that is in doubt."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from octoctl.model.errors import InputError, suggest
from octoplane.scenario.document import Location

Sort = Literal["host", "switch"]

_HOST_ROLES = ("nic", "host", "server", "gpu", "client", "endpoint")
_NUMBERED_HOST = re.compile(rf"(h|pc|srv|{'|'.join(_HOST_ROLES)})[-_]?\d.*")
# A word is a run of letters with the digits after it. The commonest may be run together with
# another, as in bluehost1 and leafa, and one letter counts only before a number.
_WORD = re.compile(r"[a-z]+\d*")
_WORDS: dict[Sort, re.Pattern[str]] = {
    "host": re.compile(
        r"(.*(host|server|client).?|(nic|gpu|endpoint|pc|srv|vm|dgx|worker|compute)s?)\d*|h\d+"
    ),
    "switch": re.compile(
        r"(.*(switch|leaf|spine|router|bridge).?|switches|leaves|(sw|tor|agg|core|rtr|gw)s?)\d*"
        r"|[srt]\d+"
    ),
}
_MAX_NAMED = 4
_REMEDY = "list the hosts under the fabric's `hosts:`"


@dataclass(frozen=True)
class Node:
    """A node of a topology file, with the role and the alias (a second name) given there.

    `hints` are further words about it, the most telling first. With `may_be_host`, its format
    makes it a host unless a word says otherwise.
    """

    name: str
    location: Location
    role: str | None = None
    alias: str | None = None
    hints: tuple[str, ...] = ()
    may_be_host: bool = False
    position: tuple[float, float] | None = None

    @property
    def looks_like(self) -> Sort | None:
        texts = (self.role, self.alias, self.name, *self.hints)
        return next(filter(None, map(_sort_of, texts)), None)

    @property
    def is_likely_host(self) -> bool:
        sort = self.looks_like
        return sort == "host" if sort else self.may_be_host and self.role is None


def choices(nodes: Sequence[Node], patterns: Sequence[str]) -> list[list[str]]:
    """Returns the lists of hosts to try, best first. An empty one makes every node a switch.

    Words can mislead, so what they suggest is followed by what the file plainly says.
    """
    if patterns:
        return [_matching(nodes, patterns)]
    if plain := [node for node in nodes if node.role in _HOST_ROLES]:
        likely = [node for node in nodes if _sort_of(node.role) == "host"]
    else:
        plain = [
            node
            for node in nodes
            if node.role is None and (node.may_be_host or _NUMBERED_HOST.fullmatch(node.name))
        ]
        likely = [node for node in nodes if node.is_likely_host]
    found = [likely] if likely == plain else sorted([likely, plain], key=lambda each: not each)
    return [[node.name for node in each] for each in found]


def doubts(
    nodes: Sequence[Node], hosts: Sequence[str], neighbours: Mapping[str, set[str]]
) -> list[str]:
    """Returns warnings about the hosts that were guessed because `hosts:` was not given."""
    if not hosts:
        return [f"No host was found, so every node is a switch with a NIC of its own; {_REMEDY}."]
    chosen = set(hosts)
    switches = [node for node in nodes if node.name not in chosen]
    suspects = {
        "Taken for switches, though they look like hosts": [
            node for node in switches if node.looks_like == "host"
        ],
        "Taken for switches, though they lead nowhere": [
            node
            for node in switches
            if not (node.looks_like or node.role) and len(neighbours[node.name]) == 1
        ],
        "Taken for hosts, though they look like switches": [
            node for node in nodes if node.name in chosen and node.looks_like == "switch"
        ],
    }
    return [
        f"{doubt}: {some([node.name for node in found])}. To settle it, {_REMEDY}."
        for doubt, found in suspects.items()
        if found
    ]


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED:,} more" if names[_MAX_NAMED:] else ""
    return ", ".join(names[:_MAX_NAMED]) + more


def _sort_of(text: str | None) -> Sort | None:
    """Classifies a name by its last known word: leaf1-host2 is a host, and gpu-leaf1 a switch."""
    if _NUMBERED_HOST.fullmatch(text or ""):
        return "host"
    for word in reversed(_WORD.findall(text or "")):
        for sort, pattern in _WORDS.items():
            if pattern.fullmatch(word):
                return sort
    return None


def _matching(nodes: Sequence[Node], patterns: Sequence[str]) -> list[str]:
    """Returns the nodes that a pattern matches by name or, if there are none, by alias."""
    names = {node.name: node.name for node in nodes}
    aliases = {node.name: node.alias for node in nodes if node.alias}
    matched: set[str] = set()
    for pattern in patterns:
        spelt = re.sub(r"\s+", "-", pattern)
        for texts in (names, aliases):
            if found := [name for name, text in texts.items() if fnmatchcase(text, spelt)]:
                matched.update(found)
                break
        else:
            hint = suggest(pattern, [*names, *aliases.values()])
            raise InputError(f"hosts: no linked node matches {pattern}{hint}")
    return [name for name in names if name in matched]
