"""Entropy regularisation (§6.2): soft values, the step (61), and Theorem 6.5."""

from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import evaluate, occupancy, solve
from theorycheck.algorithms.policy_gradient import Ascent, npg, npg_step, soft_npg
from theorycheck.algorithms.soft import soft_bellman, soft_evaluate, soft_solve
from theorycheck.claims.pg import proofs
from theorycheck.claims.pg.natural import OFTEN, SMALL_MODELS, VISITED
from theorycheck.claims.pg.shared import MYOPIC
from theorycheck.engine.claims import Proof, Variant, claim
from theorycheck.engine.relations import Relation, assume, eq, ge, le
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula, discount, horizon, itself, log_or_zero, sup
from theorycheck.oracles import gradients as oracle
from theorycheck.validation import Array

MODELS = spaces.mdps(states=(1, 4), actions=(2, 8), gamma=(0, 0.99))
TEMPERATURES, FRACTIONS = spaces.reals(0.001, 2), spaces.reals(0.001, 1)
SAFE_STEP = r"$\eta$ is a fraction of $(1-\gamma)/\tau$"
ABOVE_ROUNDING = "runs stop before the bound falls to rounding level, 10⁻⁹ of the range of values"


def _above_rounding(bound: float, widest: float) -> float:
    """A bound that falls linearly, while floats can tell it from 0. ``widest`` is the range of values."""
    assume(ge(bound, 1e-9 * widest))
    return bound


@claim(
    "pg.soft-value",
    mdp=MODELS,
    pi=spaces.policies(),
    rho=spaces.distributions(),
    tau=TEMPERATURES,
    source="Tutorial, §6.2",
    variants=[
        Variant("Q counts the first step's entropy", soft_q=lambda Q, bonus: Q + bonus),
        Variant("no factor h", h=lambda mdp: 1),
    ],
    provable=True,
    cases=600,
    models_up_to=200,
    actions_up_to=100,
)
def soft_value(
    mdp: MDP,
    pi: Array,
    rho: Array,
    tau: float,
    soft_q: Formula = lambda Q, bonus: Q,
    h: Formula = horizon,
) -> list[Relation]:
    r"""The soft value is the value plus the discounted entropy

    Let $h = 1/(1-\gamma)$ and $V_\tau^\pi(\rho) = V^\pi(\rho) + \tau h\, \mathbb{E}_{s \sim d_\rho^\pi}
    H(\pi(\cdot|s))$. Then $Q_\tau^\pi = r + \gamma P V_\tau^\pi$ has $V_\tau^\pi(s) = \sum_a \pi(a|s)
    (Q_\tau^\pi(s,a) - \tau \log \pi(a|s))$, and $0 \le V_\tau^\pi - V^\pi \le \tau h \log A$.
    """
    soft, entropy = soft_evaluate(mdp, pi, tau), -(pi * log_or_zero(pi)).sum(axis=1, keepdims=True)
    Q, extra = soft_q(soft.Q, tau * entropy), soft.V - evaluate(mdp, pi).V
    mixed = entropy.max() > 1e-6
    return [
        eq(
            extra @ rho, tau * mdp.h * (occupancy(mdp, pi, rho) * entropy).sum(), informative=mixed, label="V"
        ),
        eq(Q, mdp.r + mdp.gamma * mdp.P @ soft.V, informative=mixed, label="Q"),
        eq(
            soft.V,
            (pi * (Q - tau * log_or_zero(pi))).sum(axis=1),
            informative=mixed,
            label="the soft equations",
        ),
        ge(extra, 0, informative=mixed, label="the least bonus"),
        le(extra, tau * h(mdp) * np.log(mdp.A), informative=mixed, label="the greatest bonus"),
    ]


@claim(
    "pg.soft-optimal-policy",
    mdp=MODELS,
    pi=spaces.policies(),
    rho=spaces.distributions(),
    tau=TEMPERATURES,
    source="Tutorial, §6.2",
    variants=[Variant("the unregularised Q*", optimum=lambda mdp, tau: solve(mdp))],
    provable=True,
    cases=400,
    models_up_to=100,
    actions_up_to=100,
)
def soft_optimal_policy(
    mdp: MDP, pi: Array, rho: Array, tau: float, optimum: Formula = soft_solve
) -> list[Relation]:
    r"""The one soft-optimal policy is the softmax of its Q

    Let $\pi_\tau^* \propto \exp(Q_\tau^*/\tau)$. Every policy $\pi$ falls short of its soft value at $\rho$
    by $\frac{\tau}{1-\gamma} \mathbb{E}_{s \sim d_\rho^\pi} \mathrm{KL}(\pi(\cdot|s) \,\|\,
    \pi_\tau^*(\cdot|s))$. So it is optimal, and no other policy is.
    """
    best, Q = soft_solve(mdp, tau), optimum(mdp, tau).Q
    logits = (Q - Q.max(axis=1, keepdims=True)) / tau
    logits = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    states = occupancy(mdp, pi, rho).sum(axis=1)
    shortfall = tau * mdp.h * states @ (pi * (log_or_zero(pi) - logits)).sum(axis=1)
    loss = rho @ (best.V - soft_evaluate(mdp, pi, tau).V)
    return [
        eq(loss, shortfall, informative=shortfall > 1e-6, label="the shortfall"),
        eq(soft_evaluate(mdp, best.policy, tau).V, best.V, informative=False, label="soft_solve's value"),
        eq(best.policy, np.exp(logits), informative=False, label="soft_solve's policy"),
    ]


@claim(
    "pg.soft-contraction",
    mdp=spaces.mdps(),
    Q1=spaces.q_functions(values=(-10, 10)),
    Q2=spaces.q_functions(values=(-10, 10)),
    tau=TEMPERATURES,
    source="Tutorial, after Theorem 6.5",
    variants=[Variant("γ² in place of γ", gamma=lambda mdp: mdp.gamma**2)],
    provable=True,
    cases=1000,
    models_up_to=1000,
)
def soft_contraction(mdp: MDP, Q1: Array, Q2: Array, tau: float, gamma: Formula = discount) -> Relation:
    r"""The soft Bellman operator is a γ-contraction

    Let $T_\tau Q = r + \gamma P V$ with $V(s) = \tau \log \sum_a \exp(Q(s,a)/\tau)$. For all real $Q_1, Q_2$:
    $\|T_\tau Q_1 - T_\tau Q_2\|_\infty \le \gamma \|Q_1 - Q_2\|_\infty$.
    """
    return le(sup(soft_bellman(mdp, Q1, tau) - soft_bellman(mdp, Q2, tau)), gamma(mdp) * sup(Q1 - Q2))


@claim(
    "pg.entropy-bias",
    mdp=MODELS,
    tau=spaces.reals(0.001, 1),
    source="Tutorial, §6.2",
    variants=[Variant("no factor h", h=lambda mdp: 1)],
    provable=True,
    cases=600,
    models_up_to=100,
    actions_up_to=100,
)
def entropy_bias(mdp: MDP, tau: float, h: Formula = horizon) -> Relation:
    r"""The soft-optimal policy is nearly optimal

    For every $\rho$: $V^*(\rho) - V^{\pi_\tau^*}(\rho) \le \tau \log A / (1-\gamma)$.
    """
    loss = (solve(mdp).V - evaluate(mdp, soft_solve(mdp, tau).policy).V).max()
    bound = tau * h(mdp) * np.log(mdp.A)
    return le(loss, bound, informative=bound < mdp.h)


@claim(
    "pg.soft-npg-step",
    mdp=SMALL_MODELS,
    pi=spaces.policies(least=OFTEN),
    rho=spaces.distributions(least=OFTEN),
    tau=spaces.reals(0.05, 2),
    fraction=FRACTIONS,
    source="Tutorial, (61)",
    assumptions=[VISITED, SAFE_STEP],
    variants=[Variant("the exponent 1 − ητ", h=lambda mdp: 1)],
    proof=Proof("all MDPs with 1 state and 3 actions", proofs.soft_npg_step),
    cases=500,
)
def soft_npg_step(
    mdp: MDP, pi: Array, rho: Array, tau: float, fraction: float, h: Formula = horizon
) -> list[Relation]:
    r"""The natural gradient step on the soft value

    With $h = 1/(1-\gamma)$, the step $\theta' = \theta + \eta F^\dagger \nabla_\theta V_\tau^\pi(\rho)$ gives
    $\pi'(a|s) \propto \pi(a|s)^{1 - \eta\tau h} \exp(\eta h\, Q_\tau^\pi(s,a))$.
    """
    eta = fraction / (tau * mdp.h)
    moved = oracle.tilt(pi, eta * oracle.natural_gradient(mdp, pi, rho, tau))
    formula = oracle.tilt(pi ** (1 - eta * tau * h(mdp)), eta * mdp.h * soft_evaluate(mdp, pi, tau).Q)
    return [
        eq(moved, formula, informative=sup(moved - pi) > 1e-6, label="the formula"),
        eq(npg_step(mdp, pi, eta, tau), moved, informative=False, label="npg_step"),
    ]


def _unregularised(mdp: MDP, steps: int, eta: float, tau: float, every: int) -> Ascent:
    return npg(mdp, steps=steps, eta=eta, every=every)


NO_ENTROPY = Variant("no entropy in the update", method=_unregularised)


def _rate(eta: float, tau: float) -> float:
    return 1 - eta * tau


@claim(
    "pg.soft-npg-sup-rate",
    mdp=spaces.mdps(states=(1, 4), actions=(2, 16), gamma=(0, 0.99)),
    tau=TEMPERATURES,
    fraction=FRACTIONS,
    T=spaces.integers(1, 400),
    source="Tutorial, Theorem 6.5",
    assumptions=["a uniform first policy", SAFE_STEP, ABOVE_ROUNDING],
    remark="Wherever the bound says anything, it is far above the error. So this check can tell a wrong "
    "algorithm or a much faster rate, but it is little evidence for the constant 15.",
    variants=[
        NO_ENTROPY,
        MYOPIC,
        Variant("0.9 in place of 15", constant=0.9),
        Variant("the rate cubed", rate=lambda eta, tau: (1 - eta * tau) ** 3),
    ],
    cases=2000,
    models_up_to=100,
    actions_up_to=100,
)
def soft_npg_sup_rate(
    mdp: MDP,
    tau: float,
    fraction: float,
    T: int,
    method: Formula = soft_npg,
    objective: Formula = itself,
    constant: float = 15,
    rate: Formula = _rate,
) -> Relation:
    r"""Entropy-regularised NPG converges linearly at every state

    $\|V_\tau^* - V_\tau^{(T)}\|_\infty \le \frac{15 (1 + \tau \log A)}{1-\gamma} (1 - \eta\tau)^{T-1}$.
    A case counts only if the bound is below the range of values, $(1 + \tau \log A) / (1-\gamma)$.
    """
    eta, widest = fraction / (tau * mdp.h), mdp.h * (1 + tau * np.log(mdp.A))
    bound = _above_rounding(constant * widest * rate(eta, tau) ** (T - 1), widest)
    pi = method(objective(mdp), steps=T, eta=eta, tau=tau, every=T).policy
    return le(sup(soft_solve(mdp, tau).V - soft_evaluate(mdp, pi, tau).V), bound, informative=bound < widest)


@claim(
    "pg.soft-npg-weighted-rate",
    P=spaces.kernels(states=(1, 4), actions=(2, 8), least=0.0001),
    r=spaces.rewards(),
    gamma=spaces.discounts(0, 0.99),
    tau=TEMPERATURES,
    fraction=FRACTIONS,
    T=spaces.integers(1, 60),
    source="Tutorial, Theorem 6.5",
    assumptions=["a uniform first policy", SAFE_STEP, r"$P > 0$, so that $\nu$ is unique", ABOVE_ROUNDING],
    variants=[
        NO_ENTROPY,
        Variant("0.7 times the bound", factor=0.7),
        Variant("the faster of the two rates", slower=min),
    ],
    cases=1800,
)
def soft_npg_weighted_rate(
    P: Array,
    r: Array,
    gamma: float,
    tau: float,
    fraction: float,
    T: int,
    method: Formula = soft_npg,
    factor: float = 1,
    slower: Formula = max,
) -> Relation:
    r"""Entropy-regularised NPG converges linearly under the stationary law

    Let $h = 1/(1-\gamma)$, and $\nu$ be stationary for $\pi_\tau^*$. Then $V_\tau^*(\rho) -
    V_\tau^{(T)}(\rho)$ is at most $\|\rho/\nu\|_\infty \left( h (1 + \tau \log A) + \frac{\log A}{\eta h}
    \right) \max\{\gamma, 1 - \eta\tau h\}^T$. The check takes $\rho = \nu$, which implies the rest.
    """
    mdp = MDP(P, r, gamma)
    eta, widest = fraction / (tau * mdp.h), mdp.h * (1 + tau * np.log(mdp.A))
    rate = slower(gamma, 1 - fraction)
    bound = _above_rounding(factor * (widest + np.log(mdp.A) / (eta * mdp.h)) * rate**T, widest)
    best, pi = soft_solve(mdp, tau), method(mdp, steps=T, eta=eta, tau=tau, every=T).policy
    chain = (best.policy[..., None] * P).sum(axis=1)
    nu = np.linalg.solve(np.eye(mdp.S) - chain.T + 1, np.ones(mdp.S))
    return le((best.V - soft_evaluate(mdp, pi, tau).V) @ nu, bound, informative=bound < widest)


@claim(
    "pg.soft-npg-complexity",
    gamma=spaces.discounts(0.001, 0.999),
    fraction=spaces.reals(0.001, 0.999),
    reduction=spaces.reals(1.01, 1e6),
    source="Tutorial, after Theorem 6.5",
    assumptions=[SAFE_STEP],
    variants=[Variant("min for the inner max", slower=min)],
    proof=Proof("all γ and ητ/(1−γ) in (0, 1)", proofs.soft_npg_complexity),
    cases=600,
)
def soft_npg_complexity(
    gamma: float, fraction: float, reduction: float, slower: Formula = max
) -> list[Relation]:
    r"""The iterations that the two bounds of Theorem 6.5 ask for

    Let $h = 1/(1-\gamma)$. The first bound falls by a factor $K$ within $\log K / (\eta\tau)$ steps, and the
    second within $\max\{h, 1/(\eta\tau h)\} \log K$. The smaller count suffices.
    """
    h, logarithm = 1 / (1 - gamma), np.log(reduction)
    first, second = h / fraction * logarithm, slower(h, 1 / fraction) * logarithm
    return [
        le(reduction * (1 - fraction / h) ** first, 1, label="the first bound"),
        le(reduction * max(gamma, 1 - fraction) ** second, 1, label="the second bound"),
    ]


def _stiffness(h: Any, eta: Any, tau: Any) -> Any:
    """1/η′."""
    return (1 / h - eta * tau) / eta


@claim(
    "pg.mirror-descent",
    mdp=spaces.mdps(states=(1, 4), actions=(2, 8), gamma=(0, 0.9)),
    pi=spaces.policies(least=0.001),
    tau=spaces.reals(0.05, 2),
    fraction=FRACTIONS,
    source="Tutorial, end of §6.2",
    assumptions=[r"$\pi > 0$", SAFE_STEP],
    variants=[Variant("a proximal step of ηh", stiffness=lambda h, eta, tau: 1 / (eta * h))],
    provable=True,
    cases=500,
    models_up_to=200,
    actions_up_to=100,
)
def mirror_descent(
    mdp: MDP, pi: Array, tau: float, fraction: float, stiffness: Formula = _stiffness
) -> Relation:
    r"""Entropy-regularised NPG is mirror descent

    In each state, (61) minimises $-\langle p, Q_\tau^\pi \rangle - \tau H(p) + \mathrm{KL}(p \,\|\, \pi) /
    \eta'$ over distributions $p$, where $1/\eta' = (1 - \gamma - \eta\tau)/\eta$. The objective is convex, so
    the check is that its slope at (61) is the same for every action.
    """
    eta = fraction / (tau * mdp.h)
    p = npg_step(mdp, pi, eta, tau)
    slope = -soft_evaluate(mdp, pi, tau).Q + tau * np.log(p) + stiffness(mdp.h, eta, tau) * np.log(p / pi)
    return eq(slope, slope[:, :1], informative=sup(p - pi) > 1e-6)
