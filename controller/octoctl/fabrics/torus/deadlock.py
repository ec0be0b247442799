"""Whether routes could deadlock under credit flow control: a cycle of channel dependencies.

A packet enters each dimension on virtual channel 0 and changes to 1 at its wraparound. Wild
hops use channel 2. With fewer channels, those that are missing fall back on 0.
"""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from octoctl.fabrics.torus.dor import Route
from octoctl.fabrics.torus.geometry import Torus
from octoctl.fabrics.torus.routes import Routes

_WILD_CHANNEL = 2

# A link and a virtual channel.
Channel = tuple[int, int]


def dependency_cycle(routes: Routes, channels: int) -> list[Channel] | None:
    """Channels that each wait for the next, the last for the first; None if there are none."""
    waiters: defaultdict[Channel, set[Channel]] = defaultdict(set)
    for src, ways in routes.all_pairs():
        for route in ways:
            for held, wanted in pairwise(_channels(routes.torus, src, route, channels)):
                waiters[wanted].add(held)
    try:
        TopologicalSorter(waiters).prepare()
    except CycleError as error:
        return list(error.args[1][:-1])
    return None


def channels_needed(routes: Routes) -> int | None:
    """The fewest virtual channels that rule deadlock out; None if three do not."""
    return next((count for count in (1, 2, 3) if dependency_cycle(routes, count) is None), None)


def _channels(torus: Torus, src: int, route: Route, channels: int) -> Iterator[Channel]:
    heading, channel = None, 0
    for position, link in enumerate(torus.links(src, route.hops)):
        if position < route.wild:
            channel = _WILD_CHANNEL
        else:
            if route.hops[position] != heading:
                heading, channel = route.hops[position], 0
            if torus.wraps(link):
                channel = 1
        yield link, channel if channel < channels else 0
