"""The lecture's three examples on a chain, where one action moves right and only the last state pays."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.online import ucb_vi
from theorycheck.algorithms.optimism import ucb_vi_estimate
from theorycheck.algorithms.planning import evaluate, occupancy
from theorycheck.engine.claims import Erratum, Variant, claim
from theorycheck.engine.relations import Relation, eq, le
from theorycheck.instances.episodic import LectureChain
from theorycheck.mdp.model import FiniteHorizonMDP
from theorycheck.notation import Formula, itself
from theorycheck.validation import Array

E8 = Erratum(
    "E8",
    "wrong formula",
    "The lecture gives 1 − 1/A^H for the chance that uniform play earns nothing on its chain. The paying "
    "state is H − 1 moves from the start, and the last action changes no reward, so the exponent is H − 1. "
    "The point of the example, that the chance of a reward is exponentially small, stands.",
)

RIGHT = 1


def _chain(H: int, A: int) -> FiniteHorizonMDP:
    """The chain, made anew here so that an exact replay reads its zeros and ones as rationals."""
    model = LectureChain(H, A).mdp()
    return FiniteHorizonMDP(np.array(model.P[0]), np.array(model.r[0]), H)


def _walk(moves: Array, actions: Sequence[int]) -> list[int]:
    """The states that a sequence of actions passes through, given the successors ``moves[s, a]``."""
    return list(itertools.accumulate(actions, lambda s, a: int(moves[s, a]), initial=0))


def _share(mdp: FiniteHorizonMDP, event: Callable[[list[tuple[int, int]]], bool]) -> float:
    """The share of all A^H action sequences whose pairs (s, a) meet a condition."""
    moves, plays = mdp.P[0].argmax(axis=-1), itertools.product(range(mdp.A), repeat=mdp.H)
    met = sum(event(list(zip(_walk(moves, play), play, strict=False))) for play in plays)
    return float(met) / mdp.A**mdp.H


@claim(
    "online.chain-no-reward",
    H=spaces.integers(2, 6),
    A=spaces.integers(2, 3),
    source="Lecture, first example",
    erratum=E8,
    variants=[Variant("exponent H − 2", idle=2)],
    exhaustive=True,
    cases=30,
)
def chain_no_reward(H: int, A: int, idle: int = 1) -> list[Relation]:
    r"""Uniform play almost never finds the chain's reward

    On the chain of $H \ge 2$ states, uniformly random actions earn nothing with probability $1 - A^{-(H-1)}$.
    """
    mdp, formula = _chain(H, A), 1 - 1 / A ** (H - idle)
    return [
        eq(
            _share(mdp, lambda pairs: all(mdp.r[0][pair] == 0 for pair in pairs)), formula, label="enumerated"
        ),
        eq(1 - evaluate(mdp, np.ones((H, A)) / A).V[0, 0], formula, label="evaluated"),
    ]


exponent_H = chain_no_reward.as_printed(
    "errata.e8-chain-no-reward",
    r"""The chance of no reward, with the exponent H

    On the chain of $H$ states, uniformly random actions earn nothing with probability $1 - 1/A^H$.
    """,
    idle=0,
)


@claim(
    "online.chain-trajectory",
    H=spaces.integers(4, 10),
    source="Lecture, second example",
    variants=[
        Variant(
            "a wrong action goes back to the start",
            rule=lambda moves: np.where(np.arange(3) == RIGHT, moves, 0),
        )
    ],
    exhaustive=True,
    cases=30,
)
def chain_trajectory(H: int, rule: Formula = itself) -> list[Relation]:
    r"""The lecture's worked trajectory, and what is estimated from it

    On a chain of $H \ge 4$ states, the actions 1, 3, 2, 2, 3, 1, 1, 3, 2 pass through the states 0, 1, 0, 0,
    0, 0, 1, 2, 1, 0. Then $N(0,1) = N(0,2) = 2$, five more pairs have $N = 1$, $\hat P = P$ at those seven
    pairs, and $\hat r = 0$.
    """
    mdp, actions = _chain(H, 3), np.array([1, 3, 2, 2, 3, 1, 1, 3, 2]) % 3  # action 3 is column 0
    moves = mdp.P[0].argmax(axis=-1)
    states = _walk(rule(moves), actions.tolist())
    counts = np.zeros((H, 3, H), np.int64)
    for move in zip(states, actions, states[1:], strict=False):
        counts[move] += 1
    N = counts.sum(axis=-1)
    return [
        eq(states, [0, 1, 0, 0, 0, 0, 1, 2, 1, 0], label="states"),
        eq(N[:3], [[1, 2, 2], [1, 1, 1], [1, 0, 0]], label="N"),
        eq(ucb_vi_estimate(counts)[N > 0], mdp.P[0][N > 0], label="P̂"),
        eq((N * mdp.r[0]).sum(), 0, label="r̂"),
    ]


@claim(
    "online.chain-visit",
    H=spaces.integers(2, 6),
    A=spaces.integers(2, 3),
    source="Lecture, third example",
    remark="The lecture's rule of thumb is that a trajectory contains (s, a) with probability proportional "
    "to 1/A^s. That is exact for a visit at the first chance, which is what is checked.",
    variants=[Variant("exponent s", last=0)],
    exhaustive=True,
    cases=30,
)
def chain_visit(H: int, A: int, last: int = 1) -> Relation:
    r"""Uniform play reaches a pair on time with probability 1/A^(s+1)

    On the chain, uniformly random actions have $s_t = s$ and $a_t = a$ at step $t = s$ with probability
    $A^{-(s+1)}$.
    """
    d, s = occupancy(_chain(H, A), np.ones((H, A)) / A), np.arange(H)
    return eq(d[s, s], np.ones((H, A)) / A ** (s[:, None] + last))


def _without_bonus(mdp: FiniteHorizonMDP, alpha: float, **options: Any) -> Any:
    return ucb_vi(mdp, alpha=0, unvisited=0, **options)


@claim(
    "online.chain-convergence",
    H=spaces.integers(2, 4),
    A=spaces.integers(2, 3),
    alpha=spaces.reals(0.001, 1),
    ties=spaces.choices("first", "random", "last"),
    source="Lecture, third example; the count is ours",
    assumptions=[r"$\hat Q \ge H$ at pairs never tried"],
    variants=[Variant("no bonus, even at pairs never tried", learn=_without_bonus)],
    cases=200,
)
def chain_convergence(H: int, A: int, alpha: float, ties: str, learn: Formula = ucb_vi) -> Relation:
    r"""On the chain, UCB-VI misses the reward only finitely often

    However it breaks ties, at most $HA (\lfloor \alpha H^4 \rfloor + 1)$ episodes of UCB-VI earn nothing. The
    bonuses along such an episode add up to at least $V^* = 1$, so one of its pairs has $N \le \alpha H^4$.
    Each run lasts three times as long as the bound.
    """
    bound = H * A * (math.floor(alpha * H**4) + 1)
    run = learn(_chain(H, A), episodes=3 * bound, ties=ties, alpha=alpha)
    return le(np.count_nonzero(run.returns == 0), bound)
