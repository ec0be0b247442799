"""The least load that any split of each pair's traffic over its routes can reach."""

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import coo_matrix

from octoctl.fabrics.torus.problem import Problem
from octoctl.model.errors import LabError


def lp_bound(problem: Problem) -> float:
    """Minimise λ, where each pair's weights sum to 1 and no class of link carries over λ."""
    owners: list[int] = []
    rows: list[int] = []
    columns: list[int] = []
    for owner, options in enumerate(problem.options.values()):
        for option in options:
            rows += option.classes
            columns += [len(owners)] * len(option.classes)
            owners.append(owner)
    weights, classes = len(owners), problem.symmetry.link_classes
    values = [1.0] * len(rows) + [-1.0] * classes
    entries = ([*rows, *range(classes)], columns + [weights] * classes)
    pairs = len(problem.options)
    solved = linprog(
        c=np.append(np.zeros(weights), 1),
        A_ub=coo_matrix((values, entries), shape=(classes, weights + 1)),
        b_ub=np.zeros(classes),
        A_eq=coo_matrix((np.ones(weights), (owners, range(weights))), shape=(pairs, weights + 1)),
        b_eq=np.ones(pairs),
        method="highs-ipm",
    )
    if not solved.success:
        raise LabError(f"the linear program was not solved: {solved.message}")
    return float(solved.fun)
