"""Matchings of senders to receivers. A matching gives each row's column."""

from heapq import heappop, heappush

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import maximum_bipartite_matching

Matrix = NDArray[np.int64]
Matching = NDArray[np.int64]


def perfect(matrix: Matrix, least: int) -> Matching | None:
    """A perfect matching among the entries that reach `least`, if there is one."""
    allowed = matrix >= least
    if not (allowed.any(axis=0).all() and allowed.any(axis=1).all()):
        return None
    columns: Matching = maximum_bipartite_matching(csr_matrix(allowed), perm_type="column")
    return None if columns.min() < 0 else columns


def bottleneck(matrix: Matrix, at_most: int) -> Matching:
    """The perfect matching whose smallest entry is largest, which is known to be `at_most`.

    Every line of the matrix must have the same positive sum, so that one exists.
    """
    values = np.unique(matrix[(matrix > 0) & (matrix <= at_most)])[::-1]
    # The answer is usually near the top, so gallop down to it before bisecting.
    failed, works = -1, 0
    while (best := perfect(matrix, values[works])) is None:
        assert works < len(values) - 1, "the matrix is not stuffed"
        failed, works = works, min(2 * works + 1, len(values) - 1)
    while works - failed > 1:
        middle = (failed + works) // 2
        if (found := perfect(matrix, values[middle])) is None:
            failed = middle
        else:
            best, works = found, middle
    return best


def heaviest(matrix: Matrix, cap: int) -> tuple[Matching, int]:
    """The maximum-weight matching on entries cut down to `cap`, and its weight."""
    capped = np.minimum(matrix, cap)
    rows, columns = linear_sum_assignment(capped, maximize=True)
    return columns, int(capped[rows, columns].sum())


def most_efficient_cap(matrix: Matrix, overhead: int) -> int:
    """The entry that maximises `heaviest` weight / (entry + overhead); the largest on a tie.

    Weight never falls as the cap rises, and weight / cap never rises. That bounds the ratio
    between two entries already tried, so most entries need no assignment solved.
    """
    caps: list[int] = np.unique(matrix[matrix > 0]).tolist()
    weights = {at: heaviest(matrix, caps[at])[1] for at in {0, len(caps) - 1}}

    def score(at: int) -> tuple[float, int]:
        return weights[at] / (caps[at] + overhead), at

    def consider(low: int, high: int) -> None:
        if high - low > 1:
            knee = max(caps[low + 1], weights[high] * caps[low] / weights[low])
            heappush(spans, (-weights[high] / (knee + overhead), low, high))

    best = max(map(score, weights))
    spans: list[tuple[float, int, int]] = []
    consider(0, len(caps) - 1)
    while spans and -spans[0][0] >= best[0] * (1 - 1e-12):
        _, low, high = heappop(spans)
        middle = (low + high) // 2
        weights[middle] = heaviest(matrix, caps[middle])[1]
        best = max(best, score(middle))
        consider(low, middle)
        consider(middle, high)
    return caps[best[1]]
