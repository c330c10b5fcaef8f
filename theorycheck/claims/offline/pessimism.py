"""The pessimistic Bellman operator, and VI-LCB.

With few samples the operator returns 0 and every statement here holds trivially. So a case is informative
only where the estimate is positive, and `teeth` asks that both terms of the penalty be met there.
"""

import math
from collections.abc import Callable

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.offline import (
    BRANCHES,
    Pessimistic,
    empirical_kernel,
    offline_dataset,
    pessimistic_bellman,
    pessimistic_fixed_point,
    vi_lcb,
)
from theorycheck.algorithms.planning import evaluate, occupancy, solve
from theorycheck.claims.offline.setting import coin_weights, falling_state, many_coins
from theorycheck.engine.claims import Erratum, Variant, claim
from theorycheck.engine.relations import Chance, Relation, assume, eq, ge, le, whp
from theorycheck.engine.seeds import next_seed
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula, horizon, itself, sup, variance
from theorycheck.validation import Array

Combine = Callable[[Array, Array], Array]

E1 = Erratum(
    "E1",
    "missing assumption",
    "Lemma 5.3 and the sentence before it call the pessimistic operator a γ-contraction, with iterates that "
    "stay below its fixed point, for any γ. Both need γ ≥ ½, which Theorem 5.4 does assume: for smaller γ "
    "the variance term of the penalty can grow faster than the backup. The operator then still contracts on "
    "[0, 1/(1−γ)], by γ² + ¼, so the fixed point remains unique. The start of the penalty (49) is cut off in "
    "our copy of the tutorial. We restored it from the brackets that remain, as "
    "min{max{√(k·Var), 2kh}, h} + 5/N with k = c_b·log(Nh/δ)/N(s, a), and E1 rests on that reading.",
)

C_B, DELTA = 144.0, 0.1
PUBLISHED = r"$c_b = 144$ and $\delta = 0.1$"
LARGE_GAMMA = [r"$\gamma \ge 1/2$"]
SMALL_GAMMA = spaces.mdps(gamma=(0.001, 0.49))
MODELS = spaces.mdps(gamma=(0.5, 0.99))
ANY_GAMMA = spaces.mdps(gamma=(0, 0.99))
# The two terms of the penalty compete at tens of thousands of visits, and fade with many copies of them.
VISITS = spaces.arrays("S", "A", values=(0, 250_000), whole=True)
COPIES = spaces.choices(1, 10_000)
LARGE = spaces.q_functions(values=(0, 10))
OVERSHOOT = {
    "mdp": MDP([[[0.2, 0.8]], [[0.0, 1.0]]], [[1], [0]], 0.01),
    "visits": np.array([[230_400], [0]]),
    "copies": 1,
}


def dataset(mdp: MDP, visits: Array) -> Array:
    """Counts with N(s, a) = ``visits`` and P̂ = P, up to rounding. Every dataset is of this form."""
    counts = np.rint(visits[..., None] * mdp.P)
    assume(counts.sum() > 0)
    return counts


def teeth(mdp: MDP, result: Pessimistic, where: Array | bool = True) -> dict[str, Array]:
    """Where each term of the penalty gave a positive estimate. A deterministic model has no variance."""
    terms = ("range",) if (mdp.P.max(axis=-1) == 1).all() else ("range", "variance")
    positive = (result.Q > 0) & where
    return {
        f"Q̂ > 0 on the {term} branch": positive & (result.branch == BRANCHES.index(term)) for term in terms
    }


def written_out(counts: Array, mdp: MDP, Q: Array, combine: Combine) -> Array:
    """(48) and (49) in plain NumPy, with ``combine`` where (49) has a maximum."""
    V, N, visits, h = Q.max(axis=1), counts.sum(), counts.sum(axis=-1), 1 / (1 - mdp.gamma)
    P, k = empirical_kernel(counts), C_B * math.log(N * h / DELTA) / np.maximum(visits, 1)
    b = np.where(visits > 0, np.minimum(combine(np.sqrt(k * variance(P, V)), 2 * k * h), h), h) + 5 / N
    return np.maximum(mdp.r + mdp.gamma * P @ V - b, 0)


def backup(counts: Array, mdp: MDP, Q: Array) -> Pessimistic:
    """The shipped operator."""
    return pessimistic_bellman(counts, mdp.r, mdp.gamma, Q, delta=DELTA, c_b=C_B)


def altered(combine: Combine) -> Formula:
    """The operator with another penalty."""

    def operator(counts: Array, mdp: MDP, Q: Array) -> Pessimistic:
        return Pessimistic(written_out(counts, mdp, Q, combine), backup(counts, mdp, Q).branch, 1)

    return operator


PENALTIES = [
    Variant("the sum of the two terms in place of their maximum", T=altered(np.add)),
    Variant("no second term", T=altered(lambda root, floor: root)),
    Variant("the second term halved", T=altered(lambda root, floor: np.maximum(root, floor / 2))),
]


def pessimistic_optimum(counts: Array, mdp: MDP) -> Array:
    """Q̂*_pe."""
    return pessimistic_fixed_point(counts, mdp.r, mdp.gamma, delta=DELTA, c_b=C_B).Q


def empirical_optimum(counts: Array, mdp: MDP) -> Array:
    return solve(mdp.replace(P=empirical_kernel(counts))).Q


def near_a_corner(Q: Array, h: float) -> tuple[Array, Array]:
    """The corner of the box that Q's better states point to, and a table just inside it.

    The step between them changes a variance the most, so a wrong penalty shows there. A search seldom finds
    such a pair unaided. The box is [0, h], widened if need be to hold Q.
    """
    V, top = Q.max(axis=1), max(Q.max(), h)
    better, step = np.broadcast_to((V.max() + V.min() < 2 * V)[:, None], Q.shape), top / 100
    return np.where(better, top, 0), np.where(better, top - step, step)


def modulus(gamma: float) -> float:
    return gamma if gamma >= 0.5 else gamma**2 + 0.25


@claim(
    "offline.pessimistic-monotone",
    mdp=MODELS,
    visits=VISITS,
    copies=COPIES,
    Q1=spaces.q_functions(),
    Q2=spaces.q_functions(),
    source="Tutorial, (48)–(49), implicit in Lemma 5.3",
    assumptions=[*LARGE_GAMMA, r"$0 \le Q \le 1/(1-\gamma)$", PUBLISHED],
    erratum=E1,
    variants=[*PENALTIES, Variant("γ below ½", mdp=SMALL_GAMMA)],
    cases=1200,
    models_up_to=500,
)
def monotone(
    mdp: MDP, visits: Array, copies: int, Q1: Array, Q2: Array, T: Formula = backup
) -> list[Relation]:
    r"""The pessimistic operator is monotone

    If $Q \le Q'$ then $0 \le \hat T_{pe} Q \le \hat T_{pe} Q' \le 1/(1-\gamma)$.
    """
    corner, inside = near_a_corner(Q1, mdp.h)
    pairs = {
        "any two tables": (dataset(mdp, copies * visits), np.minimum(Q1, Q2), np.maximum(Q1, Q2)),
        "near a corner": (dataset(mdp, visits), np.minimum(corner, inside), corner),
    }
    relations = []
    for label, (counts, *pair) in pairs.items():
        low, high = (T(counts, mdp, Q) for Q in pair)
        relations.append(le(low.Q, high.Q, informative=teeth(mdp, low, low.Q != high.Q), label=label))
    return [
        *relations,
        ge(low.Q, 0, informative=False, label="floor"),
        le(high.Q, mdp.h, informative=False, label="ceiling"),
    ]


@claim(
    "offline.pessimistic-contraction",
    mdp=ANY_GAMMA,
    visits=VISITS,
    copies=COPIES,
    Q1=spaces.q_functions(),
    Q2=spaces.q_functions(),
    source="Tutorial, before Lemma 5.3",
    assumptions=[r"$0 \le Q \le 1/(1-\gamma)$", PUBLISHED],
    erratum=E1,
    variants=[*PENALTIES, Variant("Q beyond 1/(1−γ)", Q1=LARGE, Q2=LARGE)],
    cases=1200,
    models_up_to=500,
)
def contraction(
    mdp: MDP,
    visits: Array,
    copies: int,
    Q1: Array,
    Q2: Array,
    T: Formula = backup,
    m: Formula = modulus,
) -> list[Relation]:
    r"""The pessimistic operator is a contraction

    $\|\hat T_{pe} Q_1 - \hat T_{pe} Q_2\|_\infty \le m \|Q_1 - Q_2\|_\infty$, where $m = \gamma$ if
    $\gamma \ge 1/2$, and $m = \gamma^2 + 1/4$ otherwise.
    """
    pairs = {
        "any two tables": (dataset(mdp, copies * visits), Q1, Q2),
        "near a corner": (dataset(mdp, visits), *near_a_corner(Q1, mdp.h)),
    }
    relations = []
    for label, (counts, *pair) in pairs.items():
        first, second = (T(counts, mdp, Q) for Q in pair)
        informative, bound = teeth(mdp, first, first.Q != second.Q), m(mdp.gamma) * sup(pair[0] - pair[1])
        relations.append(le(sup(first.Q - second.Q), bound, informative=informative, label=label))
    return relations


printed_contraction = contraction.as_printed(
    "errata.e1-pessimistic-contraction",
    r"""The pessimistic operator is a γ-contraction for every γ

    $\|\hat T_{pe} Q_1 - \hat T_{pe} Q_2\|_\infty \le \gamma \|Q_1 - Q_2\|_\infty$.
    """,
    m=itself,
    examples=[{**OVERSHOOT, "Q1": np.array([[1.0], [0.0]]), "Q2": np.array([[0.9], [0.0]])}],
)


@claim(
    "offline.pessimistic-fixed-point",
    mdp=ANY_GAMMA,
    visits=VISITS,
    copies=COPIES,
    Q=spaces.q_functions(),
    source="Tutorial, Lemma 5.3",
    assumptions=[PUBLISHED],
    variants=[Variant("it is the optimum of the empirical MDP", solution=empirical_optimum)],
    cases=600,
    models_up_to=100,
)
def fixed_point(
    mdp: MDP, visits: Array, copies: int, Q: Array, solution: Formula = pessimistic_optimum
) -> list[Relation]:
    r"""The pessimistic operator has exactly one fixed point

    For every $\gamma$ some $\hat Q^*_{pe}$ in $[0, 1/(1-\gamma)]$ solves $Q = \hat T_{pe} Q$, and no other
    table there does: $\|Q - \hat T_{pe} Q\|_\infty \ge (1 - m) \|Q - \hat Q^*_{pe}\|_\infty$, where $m < 1$
    is the operator's modulus.
    """
    counts = dataset(mdp, copies * visits)
    star = solution(counts, mdp)
    informative = teeth(mdp, backup(counts, mdp, star))
    residual = sup(Q - backup(counts, mdp, Q).Q)
    return [
        eq(written_out(counts, mdp, star, np.maximum), star, informative=informative, label="fixed"),
        ge(residual, (1 - modulus(mdp.gamma)) * sup(Q - star), informative=informative, label="unique"),
    ]


@claim(
    "offline.vi-lcb-iterates",
    mdp=MODELS,
    visits=VISITS,
    copies=COPIES,
    tau=spaces.integers(1, 40),
    source="Tutorial, Lemma 5.3, (52)",
    assumptions=[*LARGE_GAMMA, PUBLISHED],
    erratum=E1,
    variants=[
        Variant("γ = 1/100", mdp=spaces.mdps(gamma=0.01)),
        Variant("γ^(τ+1) in place of γ^τ", decay=lambda gamma, tau: gamma ** (tau + 1)),
    ],
    cases=1000,
    models_up_to=100,
)
def iterates(mdp: MDP, visits: Array, copies: int, tau: int, decay: Formula = pow) -> list[Relation]:
    r"""VI-LCB rises to the pessimistic fixed point at rate γ

    From $\hat Q_0 = 0$, every iterate obeys $\hat Q_\tau \le \hat Q^*_{pe}$ and
    $\|\hat Q_\tau - \hat Q^*_{pe}\|_\infty \le \gamma^\tau/(1-\gamma)$.
    """
    counts = dataset(mdp, copies * visits)
    run = vi_lcb(counts, mdp.r, mdp.gamma, delta=DELTA, c_b=C_B, iterations=tau)
    limit = pessimistic_optimum(counts, mdp)
    return [
        le(run.Q, limit, informative=teeth(mdp, run), label="below"),
        le(sup(run.Q - limit), decay(mdp.gamma, tau) * mdp.h, informative=teeth(mdp, run), label="rate"),
    ]


printed_iterates = iterates.as_printed(
    "errata.e1-vi-lcb-iterates",
    r"""VI-LCB stays below the pessimistic fixed point for every γ

    From $\hat Q_0 = 0$, every iterate obeys $\hat Q_\tau \le \hat Q^*_{pe}$ and
    $\|\hat Q_\tau - \hat Q^*_{pe}\|_\infty \le \gamma^\tau/(1-\gamma)$.
    """,
    mdp=spaces.mdps(gamma=(0.001, 0.99)),
    assumptions=[PUBLISHED],
    examples=[{**OVERSHOOT, "tau": 1}],
)


@claim(
    "offline.vi-lcb-accuracy",
    mdp=MODELS,
    visits=VISITS,
    copies=spaces.fixed(1),  # so that 1/N stays above rounding
    source="Tutorial, Lemma 5.3, (53)",
    assumptions=[*LARGE_GAMMA, PUBLISHED],
    erratum=E1,
    variants=[
        Variant("γ = 1/100", mdp=spaces.mdps(gamma=0.01)),
        Variant("log N in place of log Nh", h=lambda mdp: 1),
    ],
    cases=800,
    models_up_to=100,
)
def accuracy(mdp: MDP, visits: Array, copies: int, h: Formula = horizon) -> list[Relation]:
    r"""Logarithmically many iterations bring VI-LCB within 1/N

    With $h = 1/(1-\gamma)$, if $\tau \ge \log(Nh)/\log(1/\gamma)$ then
    $\|\hat Q_\tau - \hat Q^*_{pe}\|_\infty \le 1/N$. The $h \log(Nh)$ iterations of Theorem 5.4 are enough.
    """
    counts = dataset(mdp, copies * visits)
    N = counts.sum()
    needed = math.log(N * h(mdp)) / math.log(1 / mdp.gamma)
    run = vi_lcb(counts, mdp.r, mdp.gamma, delta=DELTA, c_b=C_B, iterations=max(math.ceil(needed), 1))
    limit = pessimistic_optimum(counts, mdp)
    return [
        le(sup(run.Q - limit), 1 / N, informative=run.Q.max() > 0, label="error"),
        le(needed, mdp.h * math.log(N * mdp.h), informative=False, label="iterations"),
    ]


printed_accuracy = accuracy.as_printed(
    "errata.e1-vi-lcb-accuracy",
    r"""The iteration count of Lemma 5.3 is enough for every γ

    If $\tau \ge \log(N/(1-\gamma))/\log(1/\gamma)$ then $\|\hat Q_\tau - \hat Q^*_{pe}\|_\infty \le 1/N$.
    """,
    mdp=spaces.mdps(gamma=(0.001, 0.99)),
    assumptions=[PUBLISHED],
    examples=[OVERSHOOT],
)


@claim(
    "offline.pessimism-on-event",
    mdp=spaces.mdps(states=(2, 3), actions=(1, 2), gamma=(0.1, 0.9)),
    P_hat=spaces.kernels(),
    Q=spaces.q_functions(),
    spare=spaces.arrays("S", "A", values=(0, 0.01)),
    source="Tutorial, §5.3, implicit in Theorem 5.4",
    variants=[Variant("no penalty", cover=0), Variant("half of the penalty that is needed", cover=0.5)],
    provable=True,
    cases=1500,
)
def pessimism_on_event(mdp: MDP, P_hat: Array, Q: Array, spare: Array, cover: float = 1) -> Relation:
    r"""On the good event, a pessimistic estimate is below the value of its own policy

    Let $V = \max_a Q$, and let $Q \le \max\{r + \gamma \hat P V - b, 0\}$, as at a fixed point of (48). If
    $b \ge \gamma (\hat P - P) V$, then $Q \le Q^{\hat\pi}$ for the greedy policy $\hat\pi$. This holds for
    any estimate $\hat P$. Every such penalty is that error and something to spare.
    """
    V = Q.max(axis=1)
    penalty = cover * mdp.gamma * ((P_hat - mdp.P) @ V) + spare
    assume(le(Q, np.maximum(mdp.r + mdp.gamma * (P_hat @ V) - penalty, 0)))
    return le(Q, evaluate(mdp, Q.argmax(axis=1)).Q, informative=(mdp.r < Q).any())


@claim(
    "offline.loss-on-event",
    mdp=spaces.mdps(states=(1, 4), actions=(1, 3), gamma=(0, 0.99)),
    P_hat=spaces.kernels(),
    Q=spaces.q_functions(),
    rho=spaces.distributions(),
    source="Tutorial, §5.3, implicit in Theorem 5.4",
    variants=[
        Variant("1.5 in place of 2", constant=1.5),
        Variant("the penalties along the greedy policy", followed=lambda mdp, Q: Q.argmax(axis=1)),
    ],
    provable=True,
    cases=1000,
)
def loss_on_event(
    mdp: MDP,
    P_hat: Array,
    Q: Array,
    rho: Array,
    constant: float = 2,
    followed: Formula = lambda mdp, Q: solve(mdp).policy,
) -> Relation:
    r"""Pessimism pays only for the penalties along the optimal policy

    Let $V = \max_a Q$. If $Q \ge r + \gamma \hat P V - b$ and $b \ge \gamma (P - \hat P) V$, then
    $V^*(\rho) - V(\rho) \le 2h \langle d^*_\rho, b \rangle$. So the data need cover the optimal policy alone.
    The check takes the least such $b$.
    """
    V = Q.max(axis=1)
    penalty = np.maximum(mdp.r + mdp.gamma * (P_hat @ V) - Q, mdp.gamma * ((mdp.P - P_hat) @ V))
    loss, d = rho @ (solve(mdp).V - V), occupancy(mdp, followed(mdp, Q), rho)
    return le(loss, constant * mdp.h * (d * penalty).sum(), informative=loss > 0)


_COINS = {
    "mdp": spaces.records(
        many_coins,
        S=spaces.sizes("S", 6, 6),
        A=spaces.sizes("A", 8, 8),
        gamma=spaces.reals(0.9, 0.95),
        p=spaces.reals(0.7, 0.9),
    ),
    "weights": spaces.integers(100, 600).map(lambda paying: coin_weights(6, 8, paying)),
    "digits": spaces.fixed(5),
}


@claim(
    "offline.pessimism",
    mdp=spaces.mdps(states=(2, 6), actions=(1, 8), gamma=(0.5, 0.99)),
    weights=spaces.arrays("S", "A", values=(0, 10**6), whole=True),
    digits=spaces.integers(5, 10),
    source="Tutorial, §5.3, implicit in Theorem 5.4",
    assumptions=[*LARGE_GAMMA, PUBLISHED, r"the penalty is computed with $\delta/2$"],
    variants=[
        Variant("no penalty", c_b=0),
        Variant("c_b = 0.01", c_b=0.01),
        Variant("c_b = 0.3, on models with many coins", c_b=0.3, **_COINS),
    ],
    examples=[
        *(
            {"mdp": falling_state(gamma), "weights": np.ones((2, 1), int), "digits": 8}
            for gamma in (0.5, 0.9, 0.99)
        ),
        *(
            {"mdp": many_coins(6, 8, 0.95, 0.8), "weights": coin_weights(6, 8, 288), "digits": digits}
            for digits in (5, 8)
        ),
    ],
    cases=80,
    models_up_to=20,
    actions_up_to=100,
)
def pessimism(mdp: MDP, weights: Array, digits: int, c_b: float = C_B) -> Chance:
    r"""VI-LCB underestimates the value of its own policy

    With probability at least $1 - \delta$ over the dataset, the output obeys $\hat Q \le Q^{\hat\pi}$ at
    every pair, where $\hat\pi$ is greedy for $\hat Q$. The argument has two steps: the penalty covers the
    errors (offline.good-event), and then the estimate is pessimistic (offline.pessimism-on-event). These are
    real runs, on $10^5$ to $10^{10}$ samples of pairs with any weights. The hardest small model that we
    know is among them, and $c_b = 0.3$ fails on it (offline.pessimism-margin).
    """
    assume(weights.sum() > 0)
    law = weights / weights.sum()

    def trials(rng: np.random.Generator, n: int) -> Relation:
        counts = offline_dataset(mdp, law, 10**digits, trials=n, seed=next_seed(rng))
        run = vi_lcb(counts, mdp.r, mdp.gamma, delta=DELTA / 2, c_b=c_b)
        policies, which = np.unique(run.policy, axis=0, return_inverse=True)
        truth = np.array([evaluate(mdp, policy).Q for policy in policies])
        return le(run.Q, truth[which.ravel()], informative=teeth(mdp, run))

    return whp(trials, delta=DELTA, batched=True)
