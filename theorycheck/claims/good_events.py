"""The first step of optimism and of pessimism: with high probability, the bonus covers the estimate's error.

Each claim takes a value with two levels, whose estimate is a binomial count. It finds the worst count that
the failure probability obliges the bonus to cover, so its tightness is the share of the bonus that is needed.
A milder count is then covered too: the error less the bonus is convex on each branch, and negative at no
error.
"""

import math

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.offline import lcb_penalty
from theorycheck.algorithms.optimism import safe_alpha, ucb_vi_bonus
from theorycheck.claims.online.bonuses import bernstein_width
from theorycheck.engine.claims import Variant, claim
from theorycheck.engine.relations import Relation, assume, le
from theorycheck.notation import Formula


def fewest_heads(n: int, p: float, risk: float) -> int:
    """The largest k for which n tosses give fewer than k heads with probability at most ``risk``."""
    from scipy.special import bdtr

    low, high = 0, n
    while low < high:
        k = (low + high + 1) // 2
        low, high = (k, high) if bdtr(k - 1, n, p) <= risk else (low, k - 1)
    return low


@claim(
    "online.good-event",
    p=spaces.reals(0, 1),
    n=spaces.integers(1, 1000),
    S=spaces.integers(1, 20),
    A=spaces.integers(1, 10),
    H=spaces.integers(1, 50),
    K=spaces.integers(1000, 10**6),
    delta=spaces.reals(0.001, 0.5),
    source="Lecture, bonus lemma, as the optimism lemma uses it",
    assumptions=[
        r"$\alpha = \frac{1}{2} \log(SAH^2K/\delta)$ for $K$ episodes; the lecture gives no formula",
        r"$V$ is $H$ with probability $p$, and otherwise 0",
    ],
    variants=[
        Variant("no bonus", scale=0),
        Variant("nine tenths of the bonus", scale=0.9),
        Variant("α for a single episode", episodes=lambda K: 1),
    ],
    cases=400,
)
def good_event(
    p: float,
    n: int,
    S: int,
    A: int,
    H: int,
    K: int,
    delta: float,
    scale: float = 1,
    episodes: Formula = lambda K: K,
) -> Relation:
    r"""UCB-VI's bonus covers the error of V*, but for a chance of δ

    After $n$ visits to a pair, $(P - \hat P) V > H \sqrt{\alpha / n}$ has probability at most
    $\delta / (SAH^2K)$, by the exact binomial tail. There are $SA$ pairs, $H$ functions $V_t^*$ and $HK$
    counts, so the event of online.optimism-on-event fails with probability at most $\delta$.
    """
    error = H * (p - fewest_heads(n, p, delta / (S * A * H**2 * K)) / n)
    bonus = ucb_vi_bonus([n], H, safe_alpha(S, A, H, episodes(K), delta))[0]
    return le(error, scale * bonus, informative=error > 0 and bonus < H)


@claim(
    "online.bernstein-event",
    p=spaces.reals(0, 1),
    n=spaces.integers(1, 3000),
    L=spaces.reals(2, 30),
    source="Tutorial, §4.3; the inequality is that of Audibert, Munos and Szepesvári",
    assumptions=[r"$V$ is $H$ with probability $p$, and otherwise 0"],
    variants=[
        Variant("no bonus", width=lambda v, H, L, n: 0),
        Variant("the variance term alone", width=lambda v, H, L, n: bernstein_width(v, 0, L, n)),
        Variant("the 1/n term alone", width=lambda v, H, L, n: bernstein_width(0, H, L, n)),
        Variant("half of the width", width=lambda v, H, L, n: bernstein_width(v, H, L, n) / 2),
    ],
    cases=400,
)
def bernstein_event(p: float, n: int, L: float, width: Formula = bernstein_width) -> Relation:
    r"""The good event of UCBVI and MVP fails with probability at most δ

    Let $w(V) = \sqrt{2 \mathrm{Var}_{\hat P}(V) L / n} + 3HL/n$. After $n$ visits, $(P - \hat P) V > w(V)$
    has probability at most $3 e^{-L}$, by the exact binomial tail. With $L = \log(3SAHK/\delta)$, that adds
    up to $\delta$ over the tuples $(s, a, t)$ and their $K$ counts. Both sides are shown in units of $H$.
    """
    seen = fewest_heads(n, p, 3 * math.exp(-L)) / n
    return le(p - seen, width(seen * (1 - seen), 1, L, n), informative=seen < p and n > 3 * L)


@claim(
    "offline.good-event",
    p=spaces.reals(0, 1),
    n=spaces.integers(1, 30_000),
    others=spaces.integers(0, 10**6),
    gamma=spaces.reals(0.5, 0.999),
    delta=spaces.reals(0.001, 0.5),
    source="Tutorial, (49), implicit in Theorem 5.4; the share of δ is ours",
    assumptions=["$c_b = 144$", r"$V$ is fixed in advance: 0 with probability $p$, and otherwise $h$"],
    variants=[Variant("no penalty", c_b=0), Variant("c_b = 1", c_b=1)],
    cases=250,
)
def penalty_event(p: float, n: int, others: int, gamma: float, delta: float, c_b: float = 144) -> Relation:
    r"""VI-LCB's penalty covers the error of a fixed V, but for a chance of δ

    Let $h = 1/(1-\gamma)$, and a pair have $n$ of the $N$ samples. Then $\gamma (\hat P - P) V > b(V)$ has
    probability at most $\delta / (N^2 h)$, by the exact binomial tail. That pays for a union over $N$ pairs
    and $Nh$ functions $V$ for each. The event of offline.pessimism-on-event is about the fitted $V$, which
    depends on the data; the step from a fixed $V$ to that one is not checked.
    """
    N, h = n + others, 1 / (1 - gamma)
    falls = fewest_heads(n, p, delta / (N**2 * h))
    penalty = lcb_penalty(
        [[[falls, n - falls]], [[0, others]]], np.array([0, h]), gamma, delta=delta, c_b=c_b
    )
    assume(le(penalty[0, 0], h))
    return le(gamma * h * (p - falls / n), penalty[0, 0], informative=falls < p * n)
