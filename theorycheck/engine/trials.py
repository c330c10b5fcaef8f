"""A second look at the trials that fail in floats, which rounding or overflow alone can make them do."""

import copy
import functools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from theorycheck.engine.certify import ExactRun, attempt, compared
from theorycheck.engine.probe import Probe
from theorycheck.engine.rates import LEVEL
from theorycheck.engine.relations import Relation, aligned, relations_of
from theorycheck.engine.rounding import is_systematic
from theorycheck.spaces.domain import Point

_MOST_LOOKED_AT = 40  # failing trials: enough to notice when half of them are rounding
_LOOKED_AT_IN_FLOATS = 5
_MOST_STEPS = 200_000  # exact operations, after which the trials replayed so far have to do
_FIRST_STEPS = 100_000  # for one small batch, so that a long simulation is given up soon
_SPARSE = 32  # small batches to each failure: replaying one then wastes little on trials that pass


@dataclass
class Look:
    """What became of some failing trials.

    Those ``confirmed`` fail exactly too, and those ``excused`` hold. ``obstacle`` says why no more could be
    replayed. ``steady`` then says that floats give failures which rounding does not explain.
    """

    confirmed: int = 0
    excused: int = 0
    obstacle: str = ""
    overflow: bool = False
    steady: bool = False


def exact_trials(
    probe: Probe, point: Point, rng: np.random.Generator, n: int, steps: int | None = None
) -> tuple[list[bool], ExactRun]:
    """Whether each of ``n`` trials fails, with its draws as data. Nothing, if the replay met an obstacle."""
    from theorycheck.exact import exact_array
    from theorycheck.exact.draws import Draws
    from theorycheck.exact.operators import admitted

    failed: list[bool] = []

    def decide(chance: Any) -> ExactRun:
        if chance.batched:
            relations = relations_of(chance.trial(Draws(rng), n))
            sides = [aligned(exact_array(admitted(r.lhs)), exact_array(admitted(r.rhs))) for r in relations]
            signs = [relation.sign for relation in relations]
            trials = [
                [Relation(lhs[i], sign, rhs[i]) for (lhs, rhs), sign in zip(sides, signs, strict=True)]
                for i in range(n)
            ]
        else:
            trials = [relations_of(chance.trial(Draws(rng))) for _ in range(n)]
        verdicts = [compared(trial) for trial in trials]
        for verdict in verdicts:
            if verdict.outcome != "fails" and not verdict.is_in_order:
                return verdict
        failed.extend(verdict.outcome == "fails" for verdict in verdicts)
        return ExactRun("holds")

    return failed, attempt(probe, point, steps, decide, doubting=True)


def second_look(
    probe: Probe, point: Point, rng: np.random.Generator, rate: float, delta: float, deadline: float
) -> Look:
    """Draw trials at a case where a share ``rate`` of them fail in floats, and examine those that do.

    If no more than ``delta`` really failed, each would be confirmed with a chance of ``delta / rate``.
    """
    wanted = min(math.ceil(math.log(LEVEL) / math.log(delta / rate)), _MOST_LOOKED_AT)
    size, chance = max(int(1 / (rate * _SPARSE)), 2), probe.call(point)
    look, steps, votes = Look(), 0, list[bool]()
    for _ in range(math.ceil(10 * wanted / (rate * size))):
        probe.before_call(point)
        state = rng.bit_generator.state
        failing = probe.trials(chance, point, rng, size)[0] > 0
        if not failing.any():
            continue
        start = copy.deepcopy(rng)
        start.bit_generator.state = state
        if not look.obstacle:
            failed, replayed = exact_trials(probe, point, copy.deepcopy(start), size, _FIRST_STEPS)
            steps += replayed.steps
            look.overflow |= replayed.overflow
            if failed:
                look.confirmed += int((failing & failed).sum())
                look.excused += int((failing & ~np.array(failed)).sum())
            else:
                look.obstacle = replayed.reason or "the case meets the assumptions only by rounding"
        if look.obstacle:
            votes.append(_is_steady(probe, point, start, size, rng))
        spent = steps > _MOST_STEPS or time.perf_counter() > deadline
        if look.excused or look.confirmed >= wanted or len(votes) >= _LOOKED_AT_IN_FLOATS or spent:
            break
    look.steady = 2 * sum(votes) > len(votes)
    return look


class _SameCounts(np.random.Generator):
    """A copy of ``start`` that repeats the ``counts`` of an earlier copy, or else adds its own to them.

    The samplers of counts change their method at a chance of 0 or ½. There the last digits of an input would
    change this draw and every later one.
    """

    def __init__(self, start: np.random.Generator, counts: list[tuple[Any, Any]]) -> None:
        super().__init__(copy.deepcopy(start.bit_generator))
        self._counts, self._taken = counts, 0

    def _repeated(self, sampler: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if self._taken == len(self._counts):
            self._counts.append((sampler(self, *args, **kwargs), self.bit_generator.state))
        drawn, self.bit_generator.state = self._counts[self._taken]
        self._taken += 1
        return copy.copy(drawn)

    binomial: Any = functools.partialmethod(_repeated, np.random.Generator.binomial)
    multinomial: Any = functools.partialmethod(_repeated, np.random.Generator.multinomial)
    poisson: Any = functools.partialmethod(_repeated, np.random.Generator.poisson)


def _is_steady(
    probe: Probe, point: Point, start: np.random.Generator, n: int, rng: np.random.Generator
) -> bool:
    """Whether some trial keeps its gap when the case's last digits change and the draws do not."""
    counts = list[tuple[Any, Any]]()

    def relations_at(case: Point) -> list[Relation]:
        chance, draws = probe.call(case), _SameCounts(start, counts)
        if chance.batched:
            return relations_of(chance.trial(draws, n))
        return [relation for _ in range(n) for relation in relations_of(chance.trial(draws))]

    # An inexact oracle's trials fail only beyond the accuracy that its author has declared.
    return probe.claim.oracle != "exact" or is_systematic(probe, point, rng, relations_at)
