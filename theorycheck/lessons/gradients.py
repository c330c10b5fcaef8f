"""Softmax PG's plateaus, NPG's rate, and what entropy buys."""

from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import evaluate, occupancy, solve
from theorycheck.algorithms.policy_gradient import npg, npg_step, soft_npg, softmax_gradient, softmax_pg
from theorycheck.algorithms.soft import soft_solve
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.rates import Plot, Series
from theorycheck.lessons.common import DISCOUNTED, RIVER, discount
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question
from theorycheck.lessons.terms import Named, Step, defined, exp, given, largest, log, proof, total
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array

_BANDIT = MDP(np.ones((1, 3, 1)), [[1, 0.9, 0.1]], 0.5)


def _policy(mdp: MDP, pi: Array) -> tuple[Named, Named, Named]:
    """π, its values and its advantages."""
    now = evaluate(mdp, pi)
    V = given(r"V^\pi", now.V, "the policy's values", "s")
    Q = given(r"Q^\pi", now.Q, "the policy's values after a first action", "s a")
    return given(r"\pi", pi, "the policy", "s a", law=True), V, defined(r"A^\pi", Q - V, "the advantage")


def plateau(mdp: MDP, pi: Array, pay: float = 1) -> list[Line]:
    mdp, rho = mdp.replace(r=pay * mdp.r), np.full(mdp.S, 1 / mdp.S)
    (_, h), (policy, _, advantage) = discount(mdp), _policy(mdp, pi)
    d = given(r"d^\pi", occupancy(mdp, pi, rho).sum(axis=1), "the policy's share of visits", "s")
    return proof(
        given("g", softmax_gradient(mdp, pi, rho), r"the derivative of the value in $\theta(s,a)$", "s a"),
        Step("==", h * d * policy * advantage, "The policy gradient theorem."),
        Step(
            "<=",
            h**2 * d * policy,
            "An advantage is at most $h$. So a rare action, or a rare state, barely moves.",
            "The advantage exceeds the horizon: {}, but {}.",
            advantage,
            h,
        ),
    )


def natural_step(mdp: MDP, pi: Array, eta: float, natural: bool = True) -> list[Line]:
    (_, h), (policy, V, advantage), best = discount(mdp), _policy(mdp, pi), solve(mdp)
    rho = given(r"\rho", np.full(mdp.S, 1 / mdp.S), "the law of the first state", "s")
    d = given("d^*", occupancy(mdp, best.policy, rho.value), "the optimal policy's share of visits", "s a")
    size = given(r"\eta", eta, "the step size")
    stepped = npg_step(mdp, pi, eta) if natural else softmax_pg(mdp, steps=1, eta=eta, policy=pi).policy
    after = given(r"\pi'", stepped, "the policy after the step", "s a", law=True)
    gain = given(r"V^{\pi'}", evaluate(mdp, stepped).V, "the values after the step", "s") - V
    tilted = policy * exp(size * h * advantage)
    Z = defined("Z", total("a", tilted), "the normaliser")
    closer = defined(
        "K", total("s a", d * log(after / policy)), "how far the divergence from the optimum falls"
    )
    owed, gained = total("s a", d * log(Z)) / size, h * total("s a", d * gain)
    return proof(
        total("s", rho * (given("V^*", best.V, "the optimal values", "s") - V)),
        Step("==", h * total("s a", d * advantage), "The performance difference lemma."),
        Step(
            "==",
            closer / size + owed,
            r"Solve the update for $A^\pi$. No factor $\pi$ or $d^\pi$ is in the way.",
            "The new policy is not the update that was solved: {}.",
            largest("s a", abs(after - tilted / Z)),
        ),
        Step(
            "<=",
            closer / size + gained,
            r"The step gains at least $\log Z/(\eta h)$ at every state. Both terms now telescope.",
            "The step gains too little: {}, where a natural step gains at least {}.",
            gained,
            owed,
        ),
    )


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
    scene=DISCOUNTED,
    idea=r"A softmax policy takes $a$ with a probability $\pi(a \mid s)$ in proportion to "
    r"$\exp \theta(s,a)$, and policy gradient (PG) climbs in the parameters $\theta$. An action's gradient "
    "is proportional to its probability, so a good action that has become rare can stay rare for a long "
    r"time. The natural gradient (NPG) divides that factor out. With the advantage $A^\pi = Q^\pi - V^\pi$, "
    r"its step of size $\eta$ is $\pi' = \pi \exp(\eta h A^\pi)/Z$, where $Z$ makes the probabilities sum to "
    "1.",
    predict=Question(
        "The best action starts with a tenth of its former probability. What does that cost NPG?",
        {
            "Ten times as many steps": "That is plain PG, whose speed is proportional to the probability. "
            "NPG's step multiplies the probability by a factor, however small it is.",
            "A fixed number of extra steps": "NPG adds to log-probabilities at a speed that does not depend "
            r"on them, so it pays only $\log 10$.",
            "It never recovers": "Only a probability of exactly 0 stays there. Any other is multiplied at "
            "each step, for as long as the action has an advantage.",
        },
        1,
    ),
    chains=[
        Chain(
            name="plateau",
            title="Where the softmax gradient vanishes",
            setting="The policy takes the worst action at least 98% of the time, and the first state is "
            "uniform.",
            function=plateau,
            spaces=_SPACES,
            example=_bad_start,
            model=RIVER,
            drops=[
                Drop(
                    "bounded-rewards",
                    "Rewards are now 100 times as large.",
                    {"pay": 100},
                    "rewards are at most 1",
                )
            ],
            cases=400,
        ),
        Chain(
            name="natural-step",
            title="Each step of NPG pays for the present gap",
            setting=r"The same policy takes one step of size $\eta = 10/h^2$. With $n$ actions, summing $T$ "
            r"such steps from the uniform policy gives a gap of at most $(\log n/\eta + h^2)/T$.",
            function=natural_step,
            spaces={**_SPACES, "eta": spaces.reals(0.01, 1)},
            example=lambda mdp: {**_bad_start(mdp), "eta": 10 / mdp.h**2},
            model=RIVER,
            drops=[
                Drop(
                    "natural",
                    "The step now follows the plain softmax gradient.",
                    {"natural": False},
                    "the step is the natural one",
                )
            ],
            cases=400,
        ),
    ],
    figure=Figure(
        "One state has three actions. All three methods start by favouring the second best, and use the same "
        r"step size. The third adds $\tau$ times the policy's entropy to the reward, which moves the "
        "optimum.",
        _gaps,
        {"first probability of the best": [0.2, 0.1, 0.03, 0.01], "entropy τ": [0.01, 0.1, 0.5]},
    ),
    takeaway=r"NPG's $1/T$ bound does not depend on the number of states or on how rarely they are seen. "
    r"Entropy buys a geometric rate $(1-\eta\tau)^T$, however close the actions are, at the price of a bias "
    r"of up to $\tau h \log n$, with $n$ actions.",
    exercise=Exercise(
        r"One state has two actions that pay 1 and 0, and $\gamma = 1/2$. From the uniform policy, what is "
        r"the probability of the better action after one NPG step with $\eta = 1$?",
        lambda: npg_step(MDP(np.ones((1, 2, 1)), [[1, 0]], 0.5), [[0.5, 0.5]], 1)[0, 0],
        r"The log-odds rise by $\eta h = 2$, which gives $1/(1 + e^{-2})$.",
    ),
)
