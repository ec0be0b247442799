"""This module draws who sends to whom in a permutation."""

import random
from collections import Counter
from collections.abc import Sequence

from octoctl.model.fabric import Fabric


def permutation(fabric: Fabric, ranks: Sequence[int], rng: random.Random) -> list[tuple[int, int]]:
    """Each rank sends to one other and receives from one. Where the ranks allow it, no pair
    shares a first switch, so that every flow crosses the fabric."""
    home = {rank: fabric.ports(fabric.nics[rank])[0].dst.node for rank in ranks}
    if 2 * max(Counter(home.values()).values()) > len(ranks):
        home = {rank: fabric.nics[rank] for rank in ranks}
    targets = rng.sample(ranks, len(ranks))
    for mine, src in enumerate(ranks):
        while home[targets[mine]] == home[src]:
            other = rng.randrange(len(ranks))
            if home[src] not in (home[ranks[other]], home[targets[other]]):
                targets[mine], targets[other] = targets[other], targets[mine]
    return list(zip(ranks, targets, strict=True))
