"""What holds for Q-learning and TD on every sample path, and their step sizes (§3.3).

Sample paths are inputs here: whole numbers, read modulo S as next states.
"""

import itertools
from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import bellman
from theorycheck.algorithms.q_learning import empirical_bellman, q_learning_path, rescaled_linear
from theorycheck.engine.claims import Erratum, Proof, Variant, claim
from theorycheck.engine.relations import Relation, eq, ge, le
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula, discount, itself, sup
from theorycheck.validation import Array

PATHS = spaces.arrays("T", "S", "A", values=(0, 599), whole=True, T=(1, 6))


def _fixed_in_advance(mdp: MDP, Q: Array, sample: Array) -> Array:
    return Q


@claim(
    "generative.empirical-bellman",
    mdp=spaces.mdps(states=(1, 4)),
    Q1=spaces.q_functions(values=(-10, 10)),
    Q2=spaces.q_functions(values=(-10, 10)),
    draws=spaces.arrays("S", "A", values=(0, 11), whole=True),
    source="Tutorial, (27)",
    assumptions=["Q does not depend on the sample"],
    variants=[
        Variant("Q was fitted to the same sample", estimate=empirical_bellman),
        Variant("γ² in place of γ", gamma=lambda mdp: mdp.gamma**2),
    ],
    cases=300,
)
def empirical_operator(
    mdp: MDP,
    Q1: Array,
    Q2: Array,
    draws: Array,
    estimate: Formula = _fixed_in_advance,
    gamma: Formula = discount,
) -> list[Relation]:
    r"""The empirical Bellman operator is unbiased, and a γ-contraction

    For a fixed $Q$, $\mathbb{E}\, T_t Q = TQ$. For every sample,
    $\|T_t Q_1 - T_t Q_2\|_\infty \le \gamma \|Q_1 - Q_2\|_\infty$.
    """
    sample = draws % mdp.S
    apart = sup(empirical_bellman(mdp, Q1, sample) - empirical_bellman(mdp, Q2, sample))
    mean_Q, mean_backup = 0 * Q1, 0.0
    for j, chance in enumerate(mdp.P[-1, -1]):  # the last pair's sample, given those of the others
        sample[-1, -1] = j
        Q = estimate(mdp, Q1, sample)
        mean_Q, mean_backup = (
            mean_Q + chance * Q,
            mean_backup + chance * empirical_bellman(mdp, Q, sample)[-1, -1],
        )
    return [
        eq(mean_backup, bellman(mdp, mean_Q)[-1, -1], informative=mdp.P[-1, -1].max() < 1, label="unbiased"),
        le(apart, gamma(mdp) * sup(Q1 - Q2), label="contraction"),
    ]


@claim(
    "generative.q-learning-range",
    mdp=spaces.mdps(),
    Q0=spaces.q_functions(),
    draws=PATHS,
    eta=spaces.arrays("T"),
    source="Tutorial, (26) and (28)",
    assumptions=[r"$0 \le Q_0 \le h$", r"$\eta_t \le 1$"],
    variants=[Variant("step sizes above 1", eta=spaces.arrays("T", values=(0, 1.5)))],
    cases=1000,
    models_up_to=600,
)
def q_learning_range(mdp: MDP, Q0: Array, draws: Array, eta: Array) -> list[Relation]:
    r"""Q-learning never leaves [0, h]

    On every sample path, $0 \le Q_t \le h$ for all $t$, and so $0 \le V_t \le h$.
    """
    Q = q_learning_path(mdp, draws % mdp.S, eta=eta, Q0=Q0).Q[1:]
    return [ge(Q, 0, label="below"), le(Q, mdp.h, informative=eta.max() > 0, label="above")]


@claim(
    "generative.overestimation",
    mdp=spaces.mdps(states=(2, 3), actions=(2, 3)),
    Q=spaces.q_functions(),
    source="Tutorial, §3.3.3",
    variants=[Variant("equality", relation=eq)],
    cases=300,
)
def overestimation(mdp: MDP, Q: Array, relation: Any = ge) -> Relation:
    r"""The maximum of noisy estimates is biased upwards

    After one empirical backup, $\mathbb{E} \max_a T_t Q(s, a) \ge \max_a \mathbb{E}\, T_t Q(s, a)$, and the
    right side is $\max_a TQ(s, a)$.
    """
    backups = np.stack([empirical_bellman(mdp, Q, np.full(Q.shape, j)) for j in range(mdp.S)], axis=-1)
    samples, actions = np.array(list(itertools.product(range(mdp.S), repeat=mdp.A))), list(range(mdp.A))
    chances, best = mdp.P[:, actions, samples].prod(axis=-1), backups[:, actions, samples].max(axis=-1)
    noisy = ((best > best.min(axis=1, keepdims=True)) & (chances > 0) & (chances < 1)).any()
    return relation((chances * best).sum(axis=1), bellman(mdp, Q).max(axis=1), informative=noisy)


@claim(
    "generative.td-special-case",
    mdp=spaces.mdps(actions=1),
    V0=spaces.value_functions(),
    draws=PATHS,
    eta=spaces.arrays("T"),
    source="Tutorial, (32)",
    assumptions=["A = 1"],
    variants=[Variant("states updated in place, one after another", snapshot=itself)],
    cases=800,
)
def td_special_case(mdp: MDP, V0: Array, draws: Array, eta: Array, snapshot: Formula = np.copy) -> Relation:
    r"""With one action, Q-learning is TD learning

    On every sample path, the values of (26)–(28) obey
    $V_t(s) = (1 - \eta_t) V_{t-1}(s) + \eta_t (r(s) + \gamma V_{t-1}(s_t(s)))$.
    """
    path, V = draws % mdp.S, V0.copy()
    for sample, step in zip(path[..., 0], eta, strict=True):
        old = snapshot(V)
        for s, following in enumerate(sample):
            V[s] = (1 - step) * old[s] + step * (mdp.r[s, 0] + mdp.gamma * old[following])
    learnt = q_learning_path(mdp, path, eta=eta, Q0=V0[:, None]).V[-1]
    return eq(learnt, V, informative=mdp.S > 1 and mdp.gamma * eta.max() > 0)


def _admissible(gamma: Any, T: Any, t: Any, log: Any, c1: Any, c2: Any, power: int) -> list[Relation]:
    """Both schedules, with ``log`` = log T to the given power, against the two sides of (29a)."""
    least, most = 1 / (1 + c1 * (1 - gamma) * T / log**3), 1 / (1 + c2 * (1 - gamma) * t / log**3)
    linear, constant = rescaled_linear(gamma, t, c2 / log**power), rescaled_linear(gamma, T, c1 / log**power)
    return [
        ge(linear, least, label="rescaled linear, from below"),
        le(linear, most, label="rescaled linear, from above"),
        ge(constant, least, label="constant, from below"),
        le(constant, most, label="constant, from above"),
        le(constant, log**3 / (c1 * (1 - gamma) * T), label="constant, its size"),
    ]


def _prove_steps(power: int = 3) -> list[Relation]:
    import sympy

    h, t, log, c2 = sympy.symbols("h t L c2", positive=True)
    later, more = sympy.symbols("later more", nonnegative=True)
    return _admissible(1 - 1 / h, t + later, t, log, c2 + more, c2, power)


T6 = Erratum(
    "T6",
    "typo",
    "The two schedules after (30) are printed with log²T, where condition (29a) has log³T. As printed, the "
    "constant step falls below the range of (29a) for every T ≥ 3, and the rescaled-linear one does once "
    "c₂·log T exceeds c₁. With log³T both lie in the range. The printed forms are those of (33a), for TD.",
)


@claim(
    "generative.q-learning-steps",
    gamma=spaces.discounts(0.5, 0.999),
    T=spaces.integers(2, 10**6),
    elapsed=spaces.reals(0, 1),
    c1=spaces.reals(0.01, 1),
    ratio=spaces.reals(0.01, 1),
    source="Tutorial, after (30)",
    assumptions=[r"$c_1 \ge c_2 > 0$", r"$0 \le t \le T$", r"$T \ge 2$"],
    erratum=T6,
    variants=[Variant("c₂ above c₁", ratio=spaces.reals(1, 2)), Variant("log⁴T in place of log³T", power=4)],
    proof=Proof("all γ < 1, T > 1, 0 < t ≤ T and c₁ ≥ c₂ > 0", _prove_steps),
    cases=1000,
)
def q_learning_steps(
    gamma: float, T: int, elapsed: float, c1: float, ratio: float, power: int = 3
) -> list[Relation]:
    r"""Rescaled-linear and constant step sizes both satisfy (29a)

    The steps $1/(1 + c_2 (1-\gamma) t / \log^3 T)$ and $1/(1 + c_1 (1-\gamma) T / \log^3 T)$ lie in the range
    (29a). The constant one is at most $h \log^3 T / (c_1 T)$, which is $\tilde O(\varepsilon^2/h^3)$ at the
    $T$ of (29b).
    """
    return _admissible(gamma, T, elapsed * T, np.log(T), c1, ratio * c1, power)


printed_steps = q_learning_steps.as_printed(
    "errata.t6-step-schedules",
    r"""The step sizes after (30), with log²T, satisfy (29a)

    The steps $1/(1 + c_2 (1-\gamma) t / \log^2 T)$ and $1/(1 + c_1 (1-\gamma) T / \log^2 T)$ lie in the range
    (29a).
    """,
    power=2,
    examples=[{"gamma": 0.5, "T": 1000, "elapsed": 1, "c1": 0.1, "ratio": 1}],
)
