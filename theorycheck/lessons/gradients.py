"""Softmax PG's plateaus, NPG's rate, and what entropy buys."""

from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import evaluate, occupancy, solve
from theorycheck.algorithms.policy_gradient import npg, npg_step, soft_npg, softmax_gradient, softmax_pg
from theorycheck.algorithms.soft import soft_solve
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.rates import Plot, Series
from theorycheck.lessons.common import RIVER
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array

_BANDIT = MDP(np.ones((1, 3, 1)), [[1, 0.9, 0.1]], 0.5)


def plateau(mdp: MDP, pi: Array, pay: float = 1) -> list[Line]:
    mdp, rho = mdp.replace(r=pay * mdp.r), np.full(mdp.S, 1 / mdp.S)
    now, star = evaluate(mdp, pi), (np.arange(mdp.S), solve(mdp).policy)
    d = occupancy(mdp, pi, rho)[star]
    return [
        Line("", r"\partial V(\rho) / \partial \theta(s,a^*)", softmax_gradient(mdp, pi, rho)[star]),
        Line(
            "==",
            r"h\,d^\pi(s)\,\pi(a^* \mid s)\,A^\pi(s,a^*)",
            mdp.h * d * (now.Q[star] - now.V),
            "The policy gradient theorem.",
        ),
        Line(
            "<=",
            r"h^2\,d^\pi(s)\,\pi(a^* \mid s)",
            mdp.h**2 * d,
            "An advantage is at most $h$. So a rare action, or a rare state, barely moves.",
        ),
    ]


def natural_step(mdp: MDP, pi: Array, eta: float, natural: bool = True) -> list[Line]:
    h, best, rho = mdp.h, solve(mdp), np.full(mdp.S, 1 / mdp.S)
    now, star = evaluate(mdp, pi), (np.arange(mdp.S), best.policy)
    d, advantage = occupancy(mdp, best.policy, rho).sum(axis=1), now.Q - now.V[:, None]
    after = npg_step(mdp, pi, eta) if natural else softmax_pg(mdp, steps=1, eta=eta, policy=pi).policy
    closer = d @ np.log(after[star] / pi[star]) / eta
    return [
        Line("", r"V^*(\rho) - V^\pi(\rho)", rho @ (best.V - now.V)),
        Line(
            "==",
            r"h\,\mathbb{E}_{d^*} A^\pi(s, a^*)",
            h * d @ advantage[star],
            "The performance difference lemma.",
        ),
        Line(
            "==",
            r"\mathbb{E}_{d^*} [K - K' + \log Z] / \eta",
            closer + d @ np.log((pi * np.exp(eta * h * advantage)).sum(axis=1)) / eta,
            r"Solve the update for $A^\pi$. No factor $\pi$ or $d^\pi$ is in the way.",
        ),
        Line(
            "<=",
            r"\mathbb{E}_{d^*} [(K - K')/\eta + h (V^{\pi'} - V^\pi)]",
            closer + h * d @ (evaluate(mdp, after).V - now.V),
            r"The step gains at least $\log Z/(\eta h)$ at every state. Both terms now telescope.",
        ),
    ]


def _bad_start(mdp: MDP) -> dict[str, Any]:
    worst = np.arange(mdp.A) == solve(mdp).Q.argmin(axis=1)[:, None]
    return {"mdp": mdp, "pi": 0.02 / mdp.A + 0.98 * worst}


def _gaps(first: float, tau: float) -> tuple[Plot, str]:
    options: dict[str, Any] = {"steps": 20_000, "eta": 0.2, "policy": [[first, 0.7, 0.3 - first]]}
    t, best, soft = (
        np.unique(np.geomspace(1, 20_000, 45).astype(int)),
        solve(_BANDIT).V,
        soft_solve(_BANDIT, tau),
    )
    gaps = {
        "softmax PG": best - softmax_pg(_BANDIT, **options).V,
        "NPG": best - npg(_BANDIT, **options).V,
        "NPG with entropy, to its own optimum": soft.V - soft_npg(_BANDIT, tau=tau, **options).V,
    }
    plain, natural, _ = (
        f"{np.argmax(g < 0.05):,}" if g.min() < 0.05 else "over 20,000" for g in gaps.values()
    )
    bias = (best - evaluate(_BANDIT, soft.policy).V).item()
    shown = {name: t[gap[t, 0] >= 1e-4] for name, gap in gaps.items()}
    series = [Series(name, at, gaps[name][at, 0], style="line") for name, at in shown.items()]
    says = f"A gap of 0.05 takes PG {plain} steps, and NPG {natural}. The entropy's optimum loses {bias:.2g}."
    return Plot("Three actions that pay 1, 0.9 and 0.1", "step", "gap to the optimum", series), says


_SPACES = {"mdp": spaces.mdps(states=(1, 4), gamma=(0, 0.9)), "pi": spaces.policies(least=0.001)}

LESSON = Lesson(
    name="gradients",
    title="Plateaus, the natural gradient, and entropy",
    claims=[
        "pg.softmax-gradient",
        "pg.softmax-rate",
        "pg.npg-rate",
        "pg.entropy-bias",
        "pg.soft-npg-sup-rate",
    ],
    idea=r"The softmax gradient of an action is proportional to its probability, so a good action that has "
    r"become rare can stay rare for a long time. The natural gradient divides that factor out. With $h = "
    r"1/(1-\gamma)$ and the advantage $A^\pi = Q^\pi - V^\pi$, its step is $\pi' = \pi \exp(\eta h "
    r"A^\pi)/Z$.",
    predict=Question(
        "The best action starts with a tenth of its former probability. What does that cost NPG?",
        ["Ten times as many steps", "A fixed number of extra steps", "It never recovers"],
        1,
        "NPG adds to log-probabilities at a speed that does not depend on them, so it pays only $\\log 10$.",
    ),
    chains=[
        Chain(
            name="plateau",
            title="Where the softmax gradient vanishes",
            setting=r"$a^*$ is the optimal action. The policy takes the worst one at least 98% of the time, "
            r"and the start $\rho$ is uniform.",
            function=plateau,
            spaces=_SPACES,
            example=_bad_start,
            model=RIVER,
            drops=[Drop("bounded-rewards", "Rewards are 100 times as large.", {"pay": 100})],
            cases=400,
        ),
        Chain(
            name="natural-step",
            title="Each step of NPG pays for the present gap",
            setting=r"$K$ and $K'$ are the divergences $\mathrm{KL}(\pi^* \| \pi)$ before and after a step "
            r"of size $\eta = 10/h^2$. Summing $T$ steps from the uniform policy gives a gap of at most "
            r"$(\log|A|/\eta + h^2)/T$.",
            function=natural_step,
            spaces={**_SPACES, "eta": spaces.reals(0.01, 1)},
            example=lambda mdp: {**_bad_start(mdp), "eta": 10 / mdp.h**2},
            model=RIVER,
            drops=[Drop("natural", "The step follows the plain softmax gradient.", {"natural": False})],
            cases=400,
        ),
    ],
    figure=Figure(
        "All three start by favouring the second-best action, and use the same step size.",
        _gaps,
        {"first probability of the best": [0.2, 0.1, 0.03, 0.01], "entropy τ": [0.01, 0.1, 0.5]},
    ),
    takeaway=r"NPG's $1/T$ bound does not depend on the number of states or on how rarely they are seen. "
    r"Entropy buys a geometric rate $(1-\eta\tau)^T$, however close the actions are, at the price of a bias "
    r"of up to $\tau h \log|A|$.",
    exercise=Exercise(
        r"One state has two actions that pay 1 and 0, and $\gamma = 1/2$. From the uniform policy, what is "
        r"the probability of the better action after one NPG step with $\eta = 1$?",
        lambda: npg_step(MDP(np.ones((1, 2, 1)), [[1, 0]], 0.5), [[0.5, 0.5]], 1)[0, 0],
        r"The log-odds rise by $\eta h = 2$, which gives $1/(1 + e^{-2})$.",
    ),
)
