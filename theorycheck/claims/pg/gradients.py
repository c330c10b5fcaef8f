"""The gradients of the value, and the shape of the objective (§6.1)."""

from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import evaluate, occupancy, solve
from theorycheck.algorithms.policy_gradient import direct_gradient, softmax_gradient, softmax_pg
from theorycheck.algorithms.soft import soft_evaluate
from theorycheck.claims.pg import proofs
from theorycheck.claims.pg.shared import T2, TWO_ARMS, lock, mismatch, state_occupancy
from theorycheck.engine.claims import Proof, Variant, claim
from theorycheck.engine.relations import Relation, eq, le
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula, horizon, sup
from theorycheck.oracles import gradients as oracle
from theorycheck.validation import Array

MODELS = spaces.mdps(states=(1, 5), actions=(2, 4), gamma=(0, 0.99))


@claim(
    "pg.gradient-theorem",
    mdp=MODELS,
    pi=spaces.policies(least=0.01),
    rho=spaces.distributions(),
    parameters=spaces.choices("logits", "normalised weights"),
    source="Tutorial, §6.1",
    assumptions=[r"$\pi_\theta > 0$", r"$\pi_\theta(\cdot|s)$ sums to 1 at every $\theta$"],
    variants=[
        Variant("no factor h", h=lambda mdp: 1),
        Variant(
            "the long-run law in place of d",
            law=lambda mdp, pi, rho: occupancy(mdp.replace(gamma=0.999999), pi, rho),
        ),
        Variant("unconstrained direct coordinates", parameters=spaces.choices("direct")),
    ],
    proof=Proof(f"{proofs.TWO_BY_TWO}, in any parameters", proofs.gradient_theorem),
    cases=400,
    models_up_to=20,
    actions_up_to=100,
)
def gradient_theorem(
    mdp: MDP, pi: Array, rho: Array, parameters: str, h: Formula = horizon, law: Formula = occupancy
) -> list[Relation]:
    r"""The policy gradient theorem

    With $h = 1/(1-\gamma)$, $s \sim d_\rho^\pi$ and $a \sim \pi(\cdot|s)$: $\nabla_\theta V^\pi(\rho) =
    h\,\mathbb{E}[\nabla_\theta \log \pi(a|s)\, Q^\pi(s,a)]$, and the same with the advantage $Q^\pi - V^\pi$
    in place of $Q^\pi$.
    """
    tabular = oracle.softmax_scores(pi)
    policy_at, scores = {
        "logits": (lambda x: oracle.tilt(pi, x), tabular),
        "normalised weights": (lambda x: (pi + x) / (pi + x).sum(-1, keepdims=True), tabular / pi.ravel()),
        "direct": (lambda x: pi + x, np.eye(pi.size) / pi.ravel()),
    }[parameters]
    gradient = oracle.differentiate(mdp, lambda x: oracle.value(mdp, policy_at(x), rho)).ravel()
    values = evaluate(mdp, pi)
    d = law(mdp, pi, rho)
    return [
        eq(
            gradient,
            h(mdp) * (d * weight).ravel() @ scores,
            informative=sup(gradient) > 1e-6,
            label=label,
        )
        for label, weight in [("Q", values.Q), ("advantage", values.Q - values.V[:, None])]
    ]


@claim(
    "pg.direct-gradient",
    mdp=MODELS,
    pi=spaces.policies(),
    rho=spaces.distributions(),
    source="Tutorial, below (58)",
    variants=[Variant("an extra factor π", d=occupancy)],
    proof=Proof(proofs.TWO_BY_TWO, proofs.direct_gradient),
    cases=400,
    models_up_to=20,
    actions_up_to=100,
)
def direct(mdp: MDP, pi: Array, rho: Array, d: Formula = state_occupancy) -> list[Relation]:
    r"""The gradient in the policy's own coordinates

    $\partial V^\pi(\rho) / \partial \pi(a|s) = d_\rho^\pi(s)\, Q^\pi(s,a) / (1-\gamma)$, where $V^\pi$ is
    extended off the simplex by its linear equations.
    """
    gradient = oracle.gradient_in_policy(mdp, pi, rho)
    formula = mdp.h * d(mdp, pi, rho) * evaluate(mdp, pi).Q
    return [
        eq(gradient, formula, informative=sup(gradient) > 1e-6, label="the formula"),
        eq(direct_gradient(mdp, pi, rho), gradient, informative=False, label="direct_gradient"),
    ]


def _horizon_alone(h: Any, eta: Any) -> Any:
    return h


def _with_step_size(h: Any, eta: Any) -> Any:
    return eta * h


@claim(
    "pg.softmax-gradient",
    mdp=MODELS,
    pi=spaces.policies(least=0.001),
    rho=spaces.distributions(),
    eta=spaces.reals(0.01, 4),
    source="Tutorial, below (59)",
    erratum=T2,
    variants=[Variant("a stray factor η", scale=_with_step_size)],
    proof=Proof(proofs.TWO_BY_TWO, proofs.softmax_gradient),
    cases=600,
    models_up_to=20,
    actions_up_to=100,
)
def softmax(mdp: MDP, pi: Array, rho: Array, eta: float, scale: Formula = _horizon_alone) -> list[Relation]:
    r"""The gradient in softmax coordinates

    $\partial V^\pi(\rho) / \partial \theta(s,a) = d_\rho^\pi(s)\, \pi(a|s)\, (Q^\pi(s,a) - V^\pi(s)) /
    (1-\gamma)$, and (59) moves $\theta$ by $\eta$ times this.
    """
    gradient, values = oracle.gradient_in_logits(mdp, pi, rho), evaluate(mdp, pi)
    formula = scale(mdp.h, eta) * occupancy(mdp, pi, rho) * (values.Q - values.V[:, None])
    moved = softmax_pg(mdp, steps=1, eta=eta, rho=rho, policy=pi).policy
    stepped = oracle.tilt(pi, eta * (gradient - gradient.max(axis=1, keepdims=True)))
    return [
        eq(gradient, formula, informative=sup(gradient) > 1e-6, label="the formula"),
        eq(softmax_gradient(mdp, pi, rho), gradient, informative=False, label="softmax_gradient"),
        eq(moved, stepped, informative=False, label="one step of softmax_pg"),
    ]


printed_softmax = softmax.as_printed(
    "errata.t2-softmax-gradient",
    r"""The softmax gradient, as printed

    $\partial V^\pi(\rho) / \partial \theta(s,a) = \eta\, d_\rho^\pi(s)\, \pi(a|s)\, A^\pi(s,a) / (1-\gamma)$.
    """,
    scale=_with_step_size,
    examples=[{"mdp": TWO_ARMS, "pi": [[0.5, 0.5]], "rho": [1], "eta": 2}],
)


@claim(
    "pg.smoothness",
    mdp=spaces.mdps(states=(2, 4), actions=(2, 4), gamma=(0.01, 0.99)),
    pi=spaces.policies(),
    other=spaces.policies(),
    rho=spaces.distributions(),
    source="Tutorial, below (58)",
    variants=[Variant("a quarter of the constant", constant=0.5)],
    cases=1000,
    models_up_to=200,
    actions_up_to=100,
)
def smoothness(mdp: MDP, pi: Array, other: Array, rho: Array, constant: float = 2) -> Relation:
    r"""The value is smooth in the policy

    For any two policies,
    $\|\nabla V^\pi(\rho) - \nabla V^{\pi'}(\rho)\|_2 \le \frac{2\gamma A}{(1-\gamma)^3} \|\pi - \pi'\|_2$.
    """
    change = direct_gradient(mdp, pi, rho) - direct_gradient(mdp, other, rho)
    distance = np.sqrt(((pi - other) ** 2).sum())
    bound = constant * mdp.gamma * mdp.A * mdp.h**3 * distance
    return le(np.sqrt((change**2).sum()), bound, informative=distance > 1e-6)


@claim(
    "pg.gradient-domination",
    mdp=MODELS,
    pi=spaces.policies(),
    rho=spaces.distributions(least=0.001),
    source="Tutorial, before Theorem 6.1, which gives no formula",
    assumptions=[r"$\rho > 0$"],
    variants=[
        Variant("half the constant", factor=0.5),
        Variant("no mismatch coefficient", coefficient=lambda mdp, rho: 1),
    ],
    cases=1500,
    models_up_to=200,
    actions_up_to=100,
)
def gradient_domination(
    mdp: MDP, pi: Array, rho: Array, factor: float = 1, coefficient: Formula = mismatch
) -> Relation:
    r"""A policy with no direction of ascent is optimal

    $V^*(\rho) - V^\pi(\rho) \le \frac{1}{1-\gamma} \|d_\rho^*/\rho\|_\infty
    \max_{\pi'} \langle \pi' - \pi, \nabla V^\pi(\rho) \rangle$.
    """
    gradient = direct_gradient(mdp, pi, rho)
    ascent = gradient.max(axis=1).sum() - (pi * gradient).sum()
    gap = (solve(mdp).V - evaluate(mdp, pi).V) @ rho
    bound = factor * mdp.h * coefficient(mdp, rho) * ascent
    return le(gap, bound, informative=gap > 1e-6 and bound < mdp.h)


def _excess(gamma: float, tau: float) -> float:
    return gamma / 4 - tau * (1 + gamma / 2) * np.log(2)


@claim(
    "pg.nonconcavity",
    gamma=spaces.discounts(0, 0.99),
    tau=spaces.reals(0, 0.5),
    source="Tutorial, §1 and §6.2, which give no instance",
    variants=[
        Variant("always concave", relation=le, excess=lambda gamma, tau: 0, tau=spaces.fixed(0.0)),
        Variant("concave for τ ≥ 0.1", relation=le, excess=lambda gamma, tau: 0, tau=spaces.reals(0.1, 0.5)),
    ],
    cases=400,
)
def nonconcavity(gamma: float, tau: float, relation: Formula = eq, excess: Formula = _excess) -> Relation:
    r"""The value is not concave in the policy, even with some entropy

    A lock pays 1 for two correct moves in a row, and $\pi_x$ makes each with probability $x$. Then the mean
    of $V_\tau^{\pi_0}$ and $V_\tau^{\pi_1}$ exceeds $V_\tau^{\pi_{1/2}}$ by
    $\gamma/4 - \tau (1 + \gamma/2) \log 2$, which is positive for small $\tau$.
    """
    policies = [np.array([[x, 1 - x], [x, 1 - x], [1, 0]]) for x in (0.0, 0.5, 1.0)]
    never, half, always = (soft_evaluate(lock(gamma), pi, tau).V[0] for pi in policies)
    defect = (never + always) / 2 - half
    return relation(defect, excess(gamma, tau), informative=defect > 1e-6)
