"""What regret is, and the arithmetic around its bounds."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.optimism import doubling_visits
from theorycheck.algorithms.planning import evaluate, occupancy, solve
from theorycheck.engine.claims import Proof, Variant, claim
from theorycheck.engine.relations import Relation, eq, ge, le
from theorycheck.mdp.model import FiniteHorizonMDP
from theorycheck.notation import Formula
from theorycheck.validation import Array

_MODELS = spaces.finite_horizon_mdps(states=(1, 4), actions=(1, 3), horizon=(1, 4))


def _expected_return(mdp: FiniteHorizonMDP, pi: Array) -> float:
    return evaluate(mdp, pi).V[0, 0]


def _luckiest_return(mdp: FiniteHorizonMDP, pi: Array) -> float:
    """The largest return that an episode of π has with positive probability."""
    V = np.zeros(mdp.S)
    for t in reversed(range(mdp.H)):
        Q = mdp.r[t] + np.where(mdp.P[t] > 0, V, 0).max(axis=-1)
        V = np.where(pi[t] > 0, Q, 0).max(axis=-1)
    return V[0]


@claim(
    "online.regret-range",
    mdp=_MODELS,
    pi=spaces.policies(steps=True),
    source="Tutorial, (36) and §4.2",
    variants=[
        Variant("a sampled return in place of V^π", earned=_luckiest_return),
        Variant("H − 1 in place of H", less=1),
    ],
    provable=True,
    cases=800,
)
def regret_range(
    mdp: FiniteHorizonMDP, pi: Array, earned: Formula = _expected_return, less: int = 0
) -> list[Relation]:
    r"""Regret lies between 0 and HK

    Each term $V_1^*(s) - V_1^\pi(s)$ of the regret lies in $[0, H]$, so $0 \le \mathrm{Regret}(K) \le HK$.
    """
    best, value = solve(mdp).V[0, 0], earned(mdp, pi)
    return [
        ge(best, value, informative=mdp.A > 1, label="at least 0"),
        le(best - value, mdp.H - less, informative=mdp.A > 1, label="at most H"),
    ]


def _symbols() -> Any:
    import sympy

    return sympy.sqrt, *sympy.symbols("S A H K", positive=True)


def _tuples(S: Any, A: Any, H: Any) -> Any:
    return S * A * H


def _crossover_proof(threshold: Formula) -> Relation:
    sqrt, S, A, H, K = _symbols()
    return eq((H * K) ** 2 - sqrt(S * A * H**3 * K) ** 2, H**2 * K * (K - threshold(S, A, H)))


@claim(
    "online.lower-crossover",
    S=spaces.integers(1, 4),
    A=spaces.integers(1, 4),
    H=spaces.integers(1, 4),
    K=spaces.integers(1, 70),
    source="Tutorial, (38)",
    proof=Proof("all positive S, A, H and K", _crossover_proof),
    variants=[Variant("K ≥ SA", threshold=lambda S, A, H: S * A)],
    cases=600,
)
def lower_crossover(S: int, A: int, H: int, K: int, threshold: Formula = _tuples) -> Relation:
    r"""The square root is the smaller term of the lower bound once K ≥ SAH

    $\sqrt{SAH^3K} \le HK$ if and only if $K \ge SAH$.
    """
    return eq(np.sign(H * K - math.sqrt(S * A * H**3 * K)), np.sign(K - threshold(S, A, H)))


def _burn_in_proof(power: int = 3) -> Relation:
    sqrt, S, A, H, K = _symbols()
    return eq(sqrt(S * A * H**3 * K) ** 2 - (H**3 * S**2 * A) ** 2, S * A * H**3 * (K - S**power * A * H**3))


@claim(
    "online.ucbvi-burn-in",
    S=spaces.integers(1, 3),
    A=spaces.integers(1, 3),
    H=spaces.integers(1, 2),
    K=spaces.integers(1, 700),
    source="Tutorial, (40)",
    proof=Proof("all positive S, A, H and K", _burn_in_proof),
    variants=[Variant("K ≥ S²AH³", power=2)],
    cases=600,
)
def ucbvi_burn_in(S: int, A: int, H: int, K: int, power: int = 3) -> Relation:
    r"""UCBVI's bound reaches the minimax rate once K ≥ S³AH³

    $H^3S^2A \le \sqrt{SAH^3K}$ if and only if $K \ge S^3AH^3$. This is about the bound, not about the regret.
    """
    return eq(np.sign(math.sqrt(S * A * H**3 * K) - H**3 * S**2 * A), np.sign(K - S**power * A * H**3))


@claim(
    "online.doubling-count",
    K=spaces.integers(1, 130),
    source="Tutorial, §4.3",
    remark="The tutorial rounds this to log₂K, which changes no rate.",
    variants=[Variant("rounded up, with no 1 added", most=lambda x: math.ceil(x))],
    exhaustive=True,
    cases=130,
)
def doubling_count(K: int, most: Any = lambda x: math.floor(x) + 1) -> Relation:
    r"""The doubling rule updates a tuple at most ⌊log₂K⌋ + 1 times

    In $K$ episodes a tuple $(s, a, h)$ is visited at most $K$ times, so MVP estimates it afresh at most
    $\lfloor \log_2 K \rfloor + 1$ times.
    """
    return le(len(doubling_visits(K)), most(math.log2(K)))


def _mean(each: list[Any]) -> Any:
    return sum(each) / len(each)


@claim(
    "online.regret-to-pac",
    mdp=_MODELS,
    policies=spaces.simplices("K", "H", "S", "A", K=(1, 4)),
    epsilon=spaces.reals(0.01, 1),
    source="Tutorial, (42)",
    variants=[
        Variant("the last policy does as well", drawn=lambda each: each[-1], relation=le),
        Variant("half of the share", share=0.5),
    ],
    cases=600,
)
def regret_to_pac(
    mdp: FiniteHorizonMDP,
    policies: Array,
    epsilon: float,
    drawn: Formula = _mean,
    relation: Formula = eq,
    share: float = 1,
) -> list[Relation]:
    r"""A small regret gives a good policy

    Let $K$ policies have the regret $R$. Drawing one of them uniformly is a policy that loses exactly $R/K$,
    so it is $\varepsilon$-optimal whenever $R \le \varepsilon K$. The one that is drawn loses more than
    $\varepsilon$ with probability at most $R / (\varepsilon K)$. This is the step from (41) to (42);
    online.mvp-no-burn-in measures how soon MVP has $R \le \varepsilon K$.
    """
    best = solve(mdp).V[0, 0]
    gaps = [best - evaluate(mdp, pi).V[0, 0] for pi in policies]
    mixture, bad = drawn([occupancy(mdp, pi) for pi in policies]), sum(1 for gap in gaps if gap > epsilon)
    return [
        relation(
            best - (mixture * mdp.r).sum(), _mean(gaps), informative=min(gaps) < max(gaps), label="mixture"
        ),
        le(bad * epsilon, share * sum(gaps), informative=bad > 0, label="one draw"),
    ]


_PULLS = 3


def _histories(means: Any, first_arm: Any, best: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Each history of a two-armed Bernoulli bandit: its probability, its lost reward and its summed gaps.

    ``first_arm[i]`` is the chance of pulling arm 0 at node i of the tree of histories.
    """
    for history in itertools.product(range(4), repeat=_PULLS):
        chance, lost, gaps, node = 1, 0, 0, 0
        for outcome in history:
            arm, reward = divmod(outcome, 2)
            chance *= (1 - first_arm[node] if arm else first_arm[node]) * (
                means[arm] if reward else 1 - means[arm]
            )
            lost, gaps, node = lost + best - reward, gaps + best - means[arm], 4 * node + 1 + outcome
        yield chance, lost, gaps


def _expectation(chance: Array, x: Array) -> Any:
    return chance @ x


def _regrets(means: Any, first_arm: Any, best: Any, expected: Formula) -> Relation:
    chance, lost, gaps = map(np.array, zip(*_histories(means, first_arm, best), strict=True))
    return eq(expected(chance, lost), expected(chance, gaps))


def _bandit_proof(expected: Formula) -> Relation:
    import sympy

    _, best, *rest = sympy.ring("best, mu0:2, p0:21", sympy.ZZ)
    both = _regrets(rest[:2], rest[2:], best, expected)
    return eq(*(np.frompyfunc(lambda x: x.as_expr(), 1, 1)(side) for side in (both.lhs - both.rhs, 0 * best)))


@claim(
    "online.bandit-regret",
    means=spaces.arrays(2),
    first_arm=spaces.arrays(21),
    source="Lecture, recap of bandits",
    proof=Proof("two Bernoulli arms, three pulls and every rule that looks at the history", _bandit_proof),
    variants=[Variant("path by path", expected=lambda chance, x: chance * x)],
    cases=400,
)
def bandit_regret(means: Array, first_arm: Array, expected: Formula = _expectation) -> Relation:
    r"""A bandit's expected regret is the sum of its expected gaps

    However each arm $a_t$ is chosen from the history, $E \sum_t [\mu^* - r_t] = \sum_t E[\mu^* - \mu_{a_t}]$.
    The check sums over every history of three pulls of two Bernoulli arms.
    """
    return _regrets(means, first_arm, means.max(), expected)
