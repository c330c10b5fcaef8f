"""Reaching the top of a narrow ridge, along which several numbers must move together.

A climb changes a few entries at a time, and stalls some way below such a top. This is Hansen's evolution
strategy (CMA-ES), with its usual constants: it learns the ridge's direction from the steps that did best.
"""

import math

import numpy as np

from theorycheck.engine.edges import Score
from theorycheck.kernels.moves import BOX
from theorycheck.spaces.domain import Point

_MOST_NUMBERS = 40  # learning takes about n² cases
_FIRST_STEP = 0.03  # of the spread of a block's entries
_LEAST_STEP = 1e-9
_LEVEL = 1e-7  # steps whose scores differ by less have nothing to teach


def follow_ridge(score: Score, point: Point, rng: np.random.Generator, goal: float) -> Point:
    """Move a case's real numbers until it scores ``goal`` or they settle. Its probabilities stay."""
    layout, x = point
    units = np.zeros(layout.size)
    for block, cut in list(zip(layout.domain.blocks, layout.slices, strict=True))[1:]:
        if block.kind == BOX and block.lo < block.hi:
            units[cut] = np.ptp(x[cut]) or abs(x[cut]).max()
    free = np.flatnonzero(units)
    n, best = len(free), score(point)
    if not 1 < n <= _MOST_NUMBERS:
        return point

    count = 4 + int(3 * math.log(n))
    weights = math.log((count + 1) / 2) - np.log(np.arange(1, count // 2 + 1))
    weights /= weights.sum()
    parents = 1 / float(weights @ weights)
    step_rate, path_rate = (parents + 2) / (n + parents + 5), (4 + parents / n) / (n + 4 + 2 * parents / n)
    from_path = 2 / ((n + 1.3) ** 2 + parents)
    from_steps = 2 * (parents - 2 + 1 / parents) / ((n + 2) ** 2 + parents)

    mean, step, covariance = x[free], _FIRST_STEP, np.eye(n)
    path, plain_path = np.zeros(n), np.zeros(n)
    while best < goal and step * math.sqrt(covariance.max()) > _LEAST_STEP:
        variances, axes = np.linalg.eigh(covariance)
        draws = rng.standard_normal((count, n))
        moves = draws @ (axes * np.sqrt(variances.clip(0)) @ axes.T)
        scores = []
        for move in moves:
            y = x.copy()
            y[free] = wanted = mean + step * units[free] * move
            value = score(case := layout.confined(y))
            if value > best:
                point, best = case, value
            # Beyond the end of a range the score is level, so a small toll keeps the mean from drifting off.
            scores.append(value - (((wanted - case.x[free]) / units[free]) ** 2).sum())
        if np.ptp(scores) < _LEVEL:
            break
        chosen = np.argsort(scores)[::-1][: len(weights)]
        shift = weights @ moves[chosen]
        mean = mean + step * units[free] * shift
        path = (1 - path_rate) * path + math.sqrt(path_rate * (2 - path_rate) * parents) * shift
        plain_path *= 1 - step_rate
        plain_path += math.sqrt(step_rate * (2 - step_rate) * parents) * (weights @ draws[chosen])
        covariance *= 1 - from_path - from_steps
        covariance += (
            from_path * np.outer(path, path) + from_steps * (moves[chosen].T * weights) @ moves[chosen]
        )
        step *= math.exp(min(step_rate / (1 + step_rate) * (float(plain_path @ plain_path) / n - 1) / 2, 1))
    return point
