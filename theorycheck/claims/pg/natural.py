"""Natural policy gradient: its step (60), Theorem 6.4, and other step sizes."""

import functools

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import evaluate
from theorycheck.algorithms.policy_gradient import npg, npg_step, uniform_policy
from theorycheck.claims.pg import proofs
from theorycheck.claims.pg.shared import (
    DESCENT,
    E4,
    E5,
    MYOPIC,
    T3,
    TWO_ARMS,
    TWO_ISLANDS,
    centred,
    lock,
    loss,
    mismatch,
    worst_gaps,
)
from theorycheck.engine.claims import Proof, Run, Variant, claim, experiment
from theorycheck.engine.rates import Estimate, Findings, Plot, Series, fit_exponent
from theorycheck.engine.relations import Relation, assume, eq, ge, le
from theorycheck.instances.npg_bandit import NPGBandit
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula, horizon, itself, sup
from theorycheck.oracles.gradients import natural_gradient, tilt
from theorycheck.validation import Array

SMALL_MODELS = spaces.mdps(states=(1, 4), actions=(2, 4), gamma=(0, 0.9))
OFTEN = 0.05
"""The least π and ρ at which the Fisher matrix is inverted accurately."""

VISITED = r"$d_\rho^\pi(s) > 0$ for every $s$, and $\pi > 0$"


@claim(
    "pg.npg-parameter-step",
    mdp=SMALL_MODELS,
    pi=spaces.policies(least=OFTEN),
    rho=spaces.distributions(least=OFTEN),
    source="Tutorial, (60)",
    assumptions=[VISITED],
    erratum=T3,
    variants=[Variant("no centring", centre=itself)],
    proof=Proof("all MDPs with 3 actions, given the softmax gradient", proofs.npg_parameter_step),
    cases=700,
)
def npg_parameter_step(mdp: MDP, pi: Array, rho: Array, centre: Formula = centred) -> Relation:
    r"""The natural gradient is the centred advantage

    With $F$ the Fisher matrix of the softmax policy, $F^\dagger \nabla_\theta V^\pi(\rho)$ has entries
    $(A^\pi(s,a) - \bar{A}^\pi(s)) / (1-\gamma)$, where $\bar{A}^\pi(s)$ is the unweighted mean of the
    advantage over actions.
    """
    values = evaluate(mdp, pi)
    advantage = values.Q - values.V[:, None]
    step = mdp.h * centre(advantage)
    return eq(natural_gradient(mdp, pi, rho), step, informative=sup(advantage.mean(axis=1)) > 1e-6)


printed_parameter_step = npg_parameter_step.as_printed(
    "errata.t3-npg-parameter-step",
    r"""The natural gradient is the advantage, as printed

    $F^\dagger \nabla_\theta V^\pi(\rho) = A^\pi / (1-\gamma)$.
    """,
    centre=itself,
    examples=[{"mdp": TWO_ARMS, "pi": [[0.75, 0.25]], "rho": [1]}],
)

_UNVISITED = {
    "rho": spaces.distributions(),
    "examples": [{"mdp": TWO_ISLANDS, "pi": [[0.5, 0.5]] * 2, "rho": [1, 0], "eta": 1}],
}


@claim(
    "pg.npg-policy-step",
    mdp=SMALL_MODELS,
    pi=spaces.policies(least=OFTEN),
    rho=spaces.distributions(least=OFTEN),
    eta=spaces.reals(0.01, 2),
    source="Tutorial, below (60)",
    assumptions=[VISITED],
    erratum=E5,
    variants=[
        Variant("a state that is never visited", **_UNVISITED),
        Variant("no factor h", h=lambda mdp: 1),
    ],
    proof=Proof("all MDPs with 3 actions, given the parameter step", proofs.npg_policy_step),
    cases=600,
)
def npg_policy_step(mdp: MDP, pi: Array, rho: Array, eta: float, h: Formula = horizon) -> list[Relation]:
    r"""The natural gradient step is multiplicative weights, whatever ρ is

    After the step (60), $\pi'(a|s) \propto \pi(a|s) \exp(\eta Q^\pi(s,a) / (1-\gamma))$.
    """
    moved = tilt(pi, eta * natural_gradient(mdp, pi, rho))
    formula = tilt(pi, eta * h(mdp) * evaluate(mdp, pi).Q)
    return [
        eq(moved, formula, informative=sup(moved - pi) > 1e-6, label="the formula"),
        eq(npg_step(mdp, pi, eta), moved, informative=False, label="npg_step"),
    ]


printed_policy_step = npg_policy_step.as_printed(
    "errata.e5-npg-policy-step",
    r"""The natural gradient step is free of ρ, as printed

    For every $\rho$, the step (60) gives $\pi'(a|s) \propto \pi(a|s) \exp(\eta Q^\pi(s,a) / (1-\gamma))$.
    """,
    assumptions=[],
    **_UNVISITED,
)


@claim(
    "pg.npg-improvement",
    mdp=spaces.mdps(states=(1, 5), actions=(2, 4), gamma=(0, 0.99)),
    pi=spaces.policies(least=0.001),
    eta=spaces.reals(0.001, 2),
    source="Agarwal, Kakade, Lee and Mahajan (2021), the step behind Theorem 6.4 of the tutorial",
    assumptions=[r"$\pi > 0$"],
    variants=[Variant("the rewards in place of Q", step=lambda mdp, pi, eta: tilt(pi, eta * mdp.h * mdp.r))],
    provable=True,
    cases=500,
    models_up_to=200,
    actions_up_to=100,
)
def npg_improvement(mdp: MDP, pi: Array, eta: float, step: Formula = npg_step) -> Relation:
    r"""A step of natural policy gradient lowers no state's value, however long it is

    If $\pi' \propto \pi \exp(\eta Q^\pi / (1-\gamma))$ for some $\eta > 0$, then $V^{\pi'} \ge V^\pi$.
    """
    moved = step(mdp, pi, eta)
    return ge(evaluate(mdp, moved).V, evaluate(mdp, pi).V, informative=sup(moved - pi) > 1e-6)


@claim(
    "pg.npg-one-step",
    mdp=SMALL_MODELS,
    pi=spaces.policies(least=0.001),
    other=spaces.policies(),
    eta=spaces.reals(0.01, 2),
    source="After Agarwal, Kakade, Lee and Mahajan (2021), the step that sums to Theorem 6.4 of the tutorial",
    assumptions=[r"$\pi > 0$"],
    variants=[Variant("half of the gain in value", share=0.5), Variant("no factor h", h=lambda mdp: 1)],
    provable=True,
    cases=500,
)
def npg_one_step(
    mdp: MDP, pi: Array, other: Array, eta: float, share: float = 1, h: Formula = horizon
) -> Relation:
    r"""Each step of NPG pays for any rival's advantage, in divergence or in value

    Let $\pi'$ be the step from $\pi$, and $h = 1/(1-\gamma)$. In each state, every policy $\mu$ has
    $\mathbb{E}_\mu A^\pi \le (\mathrm{KL}(\mu \| \pi) - \mathrm{KL}(\mu \| \pi')) / (\eta h) +
    V^{\pi'} - V^\pi$. With $\mu = \pi^*$, the right side telescopes over the steps, which gives pg.npg-rate.
    """
    old, moved = evaluate(mdp, pi), npg_step(mdp, pi, eta)
    nearer, gain = (other * (np.log(moved) - np.log(pi))).sum(axis=1), evaluate(mdp, moved).V - old.V
    advantage = (other * old.Q).sum(axis=1) - old.V
    return le(advantage, nearer / (eta * h(mdp)) + share * gain, informative=sup(moved - pi) > 1e-6)


@claim(
    "pg.npg-rate",
    mdp=spaces.mdps(states=(1, 5), actions=(2, 8), gamma=(0, 0.99)),
    eta=spaces.reals(0.001, 10),
    T=spaces.integers(1, 300),
    source="Tutorial, Theorem 6.4",
    assumptions=["a uniform first policy"],
    variants=[
        DESCENT,
        MYOPIC,
        Variant("half the bound", factor=0.5),
        Variant("no term log A/η", log=lambda A: 0),
        Variant("no term h²", h=lambda mdp: 0),
    ],
    cases=3000,
    models_up_to=100,
    actions_up_to=100,
)
def npg_rate(
    mdp: MDP,
    eta: float,
    T: int,
    objective: Formula = itself,
    factor: float = 1,
    log: Formula = np.log,
    h: Formula = horizon,
) -> Relation:
    r"""Natural policy gradient converges like 1/T, whatever the number of states

    For any step $\eta > 0$ and any $\rho$:
    $V^*(\rho) - V^{(T)}(\rho) \le \frac{1}{T} \left( \frac{\log A}{\eta} + \frac{1}{(1-\gamma)^2} \right)$.
    The check takes the worst $\rho$, a single state.
    """
    gap = loss(mdp, npg(objective(mdp), steps=T, eta=eta, every=T).policy).max()
    bound = factor * (log(mdp.A) / eta + h(mdp) ** 2) / T
    return le(gap, bound, informative=bound < mdp.h)


@claim(
    "pg.npg-increasing-steps",
    mdp=spaces.mdps(states=(1, 4), actions=(2, 8), gamma=(0.1, 0.99)),
    rho=spaces.distributions(least=0.01),
    eta=spaces.reals(0.001, 10),
    T=spaces.integers(1, 60),
    source="Tutorial, end of §6.1, which gives no formula",
    assumptions=["a uniform first policy", r"$\rho > 0$", "runs stop before the bound falls to 10⁻⁹ of $h$"],
    remark=r"Let $D_t$ be the mean of $\mathrm{KL}(\pi^* \| \pi^{(t)})$ under $d_\rho^*$. A step has "
    r"$C (g_{t+1} - g_t) + g_t \le (D_t - D_{t+1}) / \eta_t$. These add up to the bound, since "
    r"$1/\gamma \ge C/(C-1)$ and $D_0 \le \log A$.",
    variants=[
        MYOPIC,
        Variant("constant steps", growth=lambda mdp: 1),
        Variant("steps that grow by 1/√γ", growth=lambda mdp: 1 / np.sqrt(mdp.gamma)),
    ],
    cases=1000,
    models_up_to=100,
    actions_up_to=100,
)
def npg_increasing_steps(
    mdp: MDP,
    rho: Array,
    eta: float,
    T: int,
    objective: Formula = itself,
    growth: Formula = lambda mdp: 1 / mdp.gamma,
) -> Relation:
    r"""With increasing steps, natural policy gradient converges linearly

    Let $h = 1/(1-\gamma)$, $C = h \|d_\rho^*/\rho\|_\infty$ and $g_t = V^*(\rho) - V^{(t)}(\rho)$. With the
    steps $\eta_t = \eta / \gamma^t$ for $t = 0, 1, \dots$:
    $g_T \le (1 - 1/C)^T \left( g_0 + \frac{\log A}{(C-1) \eta} \right)$.
    """
    C, first = mdp.h * mismatch(mdp, rho), loss(mdp, uniform_policy(mdp)) @ rho
    bound = (1 - 1 / C) ** T * (first + np.log(mdp.A) / ((C - 1) * eta))
    assume(ge(bound, 1e-9 * mdp.h))
    run = npg(objective(mdp), steps=T, eta=eta * growth(mdp) ** np.arange(T), every=T)
    return le(loss(mdp, run.policy) @ rho, bound, informative=bound < first)


def _threshold(h: float, A: int) -> float:
    return np.log(A) / h**2


def _printed_threshold(h: float, A: int) -> float:
    return 1 / (h**2 * np.log(A))


@claim(
    "pg.npg-step-threshold",
    gamma=spaces.discounts(0, 0.9),
    bits=spaces.integers(1, 60),
    delta=spaces.reals(0.001, 1),
    multiple=spaces.reals(1, 10),
    T=spaces.integers(1, 2000),
    source="Tutorial, after Theorem 6.4",
    assumptions=["a uniform first policy"],
    erratum=E4,
    variants=[
        Variant("η = 1/(h²·log A)", threshold=_printed_threshold),
        Variant("η = 1/h²", threshold=lambda h, A: 1 / h**2),
    ],
    cases=1500,
)
def npg_step_threshold(
    gamma: float,
    bits: int,
    delta: float,
    multiple: float,
    T: int,
    threshold: Formula = _threshold,
    constant: float = 2,
) -> Relation:
    r"""With a large enough step, NPG's rate is free of the number of actions

    If $\eta \ge (1-\gamma)^2 \log A$, then $V^* - V^{(T)} \le 2 / ((1-\gamma)^2 T)$. This follows from
    Theorem 6.4, and is checked in closed form on one state with up to $A = 2^{60}$ actions, one of which pays
    $\Delta$.
    """
    bandit = NPGBandit(gamma, 2**bits, delta)
    eta, bound = multiple * threshold(bandit.h, bandit.A), constant * bandit.h**2 / T
    return le(bandit.gap(steps=T, eta=eta), bound, informative=bound < bandit.h * delta)


printed_threshold = npg_step_threshold.as_printed(
    "errata.e4-npg-step-threshold",
    r"""NPG's rate is free of the number of actions, as printed

    If $\eta \ge (1-\gamma)^2 / \log A$, then $V^* - V^{(T)} \le c / ((1-\gamma)^2 T)$ for a universal $c$.
    The case below refutes $c = 600$, and the least $c$ grows like $\log^2 A$.
    """,
    threshold=_printed_threshold,
    constant=600,
    examples=[{"gamma": 0.5, "bits": 40, "delta": 1, "multiple": 1, "T": 1351}],
)


@experiment(
    "pg.npg-decaying-steps",
    source="Tutorial, before Theorem 6.4",
    assumptions=["a uniform first policy"],
    variants=[
        Variant("steps that shrink like 1/t", decay=1),
        Variant("1/T", theory={"worst gap in T, on a bandit": -1}),
        Variant("no dependence on h", theory={"worst gap in h": 0}),
    ],
)
def npg_decaying_steps(run: Run, decay: float = 0.5) -> Findings:
    r"""With decaying steps, natural policy gradient converges like 1/√T

    Let $h = 1/(1-\gamma)$ and $\eta_t = 1/(h\sqrt{t})$. The tutorial's rate is $h^2/\sqrt{T}$. On a bandit
    and on a two-step lock, the worst gap over the scale of the rewards falls like $1/\sqrt{T}$, and on the
    bandit it grows no faster than $h^2$.
    """
    rows = 2 ** np.arange(8 if run.thorough else 5)
    T, horizons = 256 * rows, np.array([2, 4, 8, 16])

    def worst(mdp: MDP) -> Array:
        eta = 1 / (mdp.h * np.arange(1, T[-1] + 1) ** decay)
        return worst_gaps(mdp, functools.partial(npg, steps=T[-1], eta=eta, every=256))[rows]

    bandits = np.array([worst(NPGBandit(1 - 1 / h, 4, 1.0).mdp()) for h in horizons])
    curves, scaled = {"a bandit": bandits[0], "a two-step lock": worst(lock(0.5))}, bandits[0] * T**0.5 / 4
    return Findings(
        [
            *(
                fit_exponent(f"worst gap in T, on {n}", T, gap, -0.5, spacing=0.5)
                for n, gap in curves.items()
            ),
            fit_exponent("worst gap in h", horizons, bandits[:, -1], 2, side="at most"),
        ],
        constants=[Estimate("√T·gap/h² on a bandit with h = 2", scaled[-1], scaled.min(), scaled.max())],
        plots=[
            Plot("Decaying steps", "iterations T", "worst gap", [Series(n, T, y) for n, y in curves.items()])
        ],
        trials=bandits.size + len(T),
        not_shown="On a bandit the gap grows like h, so this does not show that h² is needed.",
    )
