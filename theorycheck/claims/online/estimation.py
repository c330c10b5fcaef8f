"""The lecture's empirical model, and the steps of its bonus lemma. Every probability is an exact sum."""

import functools
import itertools
import math

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.online import ucb_vi
from theorycheck.algorithms.optimism import ucb_vi_bonus, ucb_vi_estimate, ucb_vi_plan
from theorycheck.engine.claims import Variant, claim
from theorycheck.engine.relations import Relation, assume, eq, le
from theorycheck.mdp.model import FiniteHorizonMDP
from theorycheck.notation import Formula, itself, sup
from theorycheck.validation import Array


@claim(
    "online.counts",
    mdp=spaces.finite_horizon_mdps(states=(1, 4), actions=(1, 3), horizon=(1, 4), stationary=True),
    episodes=spaces.integers(1, 12),
    seed=spaces.integers(0, 1000),
    source="Lecture, model estimation",
    assumptions=[r"$\alpha = 1$", r"rewards have no noise, so $\hat r = r$ at every pair that was tried"],
    variants=[
        Variant("the last move is not counted", dropped=1),
        Variant("the plan sees the episode that it is for", unseen=0),
    ],
    cases=200,
)
def counts(
    mdp: FiniteHorizonMDP, episodes: int, seed: int, dropped: int = 0, unseen: int = 1
) -> list[Relation]:
    r"""UCB-VI's counts are those of its trajectories, and it plans from them

    After $K$ episodes, $N(s,a,s')$ counts their $KH$ moves from $(s,a)$ to $s'$, those into $s_H$ included,
    and $\hat P = N(s,a,s') / N(s,a)$ where $N(s,a) > 0$. The plan for episode $K$ is the optimistic one for
    the counts of the $K - 1$ episodes before it.
    """
    run = ucb_vi(mdp, episodes=episodes, seed=seed, history=True)
    assert run.history
    states, actions, N = run.history.states[0], run.history.actions[0], run.counts[0]
    moves = np.zeros((episodes, *N.shape))
    for k, t in np.ndindex(episodes, mdp.H - dropped):
        moves[k, states[k, t], actions[k, t], states[k, t + 1]] += 1
    total, earlier = moves.sum(axis=0), moves[: episodes - unseen].sum(axis=0)
    return [
        eq(N, total, label="N(s, a, s′)"),
        eq(ucb_vi_estimate(N) * total.sum(axis=-1, keepdims=True), total, label="P̂"),
        eq(run.Q[0], ucb_vi_plan(mdp, earlier).Q, label="the plan"),
    ]


@claim(
    "online.holder-step",
    p=spaces.distributions(),
    p_hat=spaces.distributions(),
    V=spaces.value_functions(values=(-5, 5)),
    source="Lecture, proof of the bonus lemma",
    variants=[
        Variant("a quarter in place of a half", share=0.25),
        Variant("a half for any sign", signed=0.5),
    ],
    provable=True,
    cases=1000,
)
def holder_step(p: Array, p_hat: Array, V: Array, share: float = 0.5, signed: float = 1) -> list[Relation]:
    r"""The error of an expectation is at most the L1 error times ‖V‖

    $|(\hat P - P) V| \le \|\hat P - P\|_1 \|V\|_\infty$ for every real $V$. For $V \ge 0$, half of that
    suffices.
    """
    bound = np.abs(p_hat - p).sum() * sup(V)
    return [
        le(abs((p_hat - p) @ V), signed * bound, label="any V"),
        le(abs((p_hat - p) @ np.abs(V)), share * bound, label="V ≥ 0"),
    ]


@functools.cache
def _histograms(N: int, S: int) -> tuple[Array, Array]:
    """Every way that N draws can fall on S outcomes, and the number of sequences behind each."""
    bars = np.array([(-1, *cuts, N + S - 1) for cuts in itertools.combinations(range(N + S - 1), S - 1)])
    rows = np.diff(bars) - 1
    return rows, np.array([math.factorial(N) // math.prod(map(math.factorial, row)) for row in rows.tolist()])


def _proper_subsets(S: int) -> int:
    return 2**S - 2


@claim(
    "online.l1-concentration",
    p=spaces.distributions(states=(2, 7)),
    N=spaces.integers(1, 40),
    delta=spaces.reals(0.01, 0.9),
    source="Lecture, proof of the bonus lemma",
    assumptions=[r"$N$ is fixed in advance", r"$\alpha$ is that of Weissman et al.; the lecture gives none"],
    variants=[
        Variant("α free of S", subsets=lambda S: 2),
        Variant("the data ignored: P̂ is uniform", tally=lambda rows: 0 * rows + rows.mean()),
    ],
    cases=1500,
)
def l1_concentration(
    p: Array, N: int, delta: float, subsets: Formula = _proper_subsets, tally: Formula = itself
) -> Relation:
    r"""An empirical distribution is close in L1

    For $N$ independent draws on $S$ outcomes, $\|\hat P - P\|_1 \le \sqrt{\alpha / N}$ with probability at
    least $1 - \delta$, where $\alpha = 2 \log((2^S - 2) / \delta)$. The tail is summed exactly, in cases with
    at most 1,000 histograms.
    """
    S = len(p)
    assume(le(math.comb(N + S - 1, N), 1000))
    alpha = 2 * math.log(subsets(S) / delta)
    rows, ways = _histograms(N, S)
    far = np.abs(tally(rows) - N * p).sum(axis=1) > math.sqrt(alpha * N)
    tail = np.where(far, ways * (p**rows).prod(axis=1), 0).sum()
    return le(tail, delta, informative=tail > 0)


def _ever_outside(p: float, widths: Array) -> float:
    """The chance that, for some n, a coin's frequency in n tosses is off by over ``widths[n − 1]``."""
    inside, escaped = np.eye(1, len(widths) + 1)[0], 0 * p
    heads, tosses = np.arange(len(inside)), np.arange(1, len(inside))[:, None]
    for outside in np.abs(heads - tosses * p) > tosses * widths[:, None]:
        inside[1:], inside[0] = (1 - p) * inside[1:] + p * inside[:-1], (1 - p) * inside[0]
        escaped, inside = escaped + inside @ outside, inside * ~outside
    return escaped


def _most_visits(T: int, H: int) -> int:
    return T * H


@claim(
    "online.bonus-lemma",
    p=spaces.reals(0, 1),
    pairs=spaces.integers(1, 8),
    H=spaces.integers(1, 5),
    T=spaces.integers(1, 30),
    delta=spaces.reals(0.01, 0.5),
    source="Lecture, bonus lemma",
    assumptions=[
        r"$V$ is fixed in advance",
        r"$\alpha = \frac{1}{2} \log(2SA \cdot TH / \delta)$; the lecture gives no formula",
    ],
    remark="The lecture lets α depend on S, A, H and the failure probability. To serve in all episodes at "
    "once, it also takes the logarithm of their number.",
    variants=[
        Variant("no bonus", scale=0),
        Variant("half of the bonus", scale=0.5),
        Variant("an α that serves for one count only", visits=lambda T, H: 1),
    ],
    cases=250,
)
def bonus_lemma(
    p: float, pairs: int, H: int, T: int, delta: float, scale: float = 1, visits: Formula = _most_visits
) -> Relation:
    r"""The bonus covers the error of a fixed V, in all episodes at once

    For a fixed $V$ with values in $[0, H]$, with probability at least $1 - \delta$,
    $|(\hat P_i - P)(s,a) V| \le H \sqrt{\alpha / N_i(s,a)}$ at every pair and in each of $T$ episodes. The
    chance that some pair fails at some count up to $TH$ is computed exactly, for the most variable $V$: $H$
    with probability $p$, and otherwise 0.
    """
    alpha = math.log(2 * pairs * visits(T, H) / delta) / 2
    one = _ever_outside(p, scale * ucb_vi_bonus(np.arange(1, T * H + 1), H, alpha) / H)
    return le(1 - (1 - one) ** pairs, delta, informative=one > 0)
