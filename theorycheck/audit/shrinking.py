"""Handing a failing case to the engine's simplifier, inside the spaces of its role."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from theorycheck.audit.findings import Inputs, Random, Trial, trial_at
from theorycheck.engine.probe import Spent
from theorycheck.engine.simplify import Simplifier
from theorycheck.errors import InputError
from theorycheck.kernels.moves import BOX, INTEGER, SIMPLEX
from theorycheck.spaces.domain import Domain, Point
from theorycheck.spaces.space import Block, Space
from theorycheck.validation import Array

_BUDGET = 600  # calls of the subject
_RARE = 1e-6  # solvers may lose a rarer outcome, so simplifying must not bring one in


def simplest(trial: Trial, fails: Callable[[Trial], bool], spaces: Mapping[str, Space], rng: Random) -> Trial:
    """The simplest case found on which ``fails`` is still true. It may raise `Spent` to end the search."""
    start = trial.point or Domain(_no_harder(spaces, trial.inputs)).point(trial.inputs)
    least = min(_rarest(start), _RARE) * (1 - 1e-9)

    def score(point: Point) -> float:
        try:
            return 1.0 if _rarest(point) >= least and fails(trial_at(point)) else -1.0
        except InputError:  # the reference refuses it, as it does a dataset with no transition
            return -1.0

    point = Simplifier(score, rng, _BUDGET).run(start)
    # The simplifier takes the end of a range for simple, but γ = 0.9999 is no number to check by hand.
    halved = point.layout.confined(np.concatenate([[0.5], point.x[1:]]))
    with contextlib.suppress(Spent):
        if trial.point is not None and halved.x[0] < point.x[0] and score(halved) > 0:
            point = halved
    return trial_at(point)


def _rarest(point: Point) -> float:
    """The least probability that is not zero."""
    blocks = zip(point.layout.domain.blocks, point.arrays(), strict=True)
    return min((float(p[p > 0].min()) for block, p in blocks if block.kind == SIMPLEX), default=1.0)


def _no_harder(spaces: Mapping[str, Space], inputs: Inputs) -> dict[str, Space]:
    """The part of the spaces around a case of the role's own drawing.

    Such a role keeps apart what is unfair together, such as many states, a long horizon and huge rewards. So
    no size, discount or magnitude may grow much while a case is simplified.
    """
    return {name: _around(space, inputs[name]) for name, space in spaces.items()}


def _around(space: Space, value: Any) -> Space:
    parts, given, gamma = space.split(value)
    arrays, reached = [np.asarray(part) for part in parts], dict(given)
    for block, array in zip(space.blocks, arrays, strict=True):
        reached |= {
            axis: n for axis, n in zip(block.axes, array.shape, strict=False) if isinstance(axis, str)
        }
    sizes = {axis: (min((space.sizes.get(axis) or (1,))[0], n), n) for axis, n in reached.items()}
    discounts = space.gamma
    if gamma is not None:
        lo, hi = space.gamma or (0, 1)
        discounts = min(lo, gamma), max(gamma, min(0.5, hi))  # ½ is the simplest discount that has a future
    blocks = tuple(map(_block_around, space.blocks, arrays))
    return dataclasses.replace(space, blocks=blocks, sizes={**space.sizes, **sizes}, gamma=discounts)


def _block_around(block: Block, x: Array) -> Block:
    if block.kind == SIMPLEX and block.lo > 0:  # where zero is not allowed, a thousandth reads best
        return dataclasses.replace(block, lo=min(x.min(), max(block.lo, 1e-3 / x.shape[-1])))
    if block.kind == INTEGER:
        return dataclasses.replace(block, hi=max(min(block.hi, 1), x.max()))
    if block.kind == BOX and not block.scaled:  # from 0 to the entries, rounded outwards to powers of ten
        least, most = (np.sign(v) * 10.0 ** np.ceil(np.log10(max(abs(v), 1))) for v in (x.min(), x.max()))
        lo, hi = max(min(least, 0), block.lo), min(max(most, 0), block.hi)
        return dataclasses.replace(block, lo=min(lo, x.min()), hi=max(hi, x.max()))
    return block
