"""Why the Bellman operator contracts, and value iteration against policy iteration."""

from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.iteration import policy_iteration, value_iteration
from theorycheck.algorithms.planning import bellman, evaluate, solve
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.rates import Plot, Series
from theorycheck.lessons.common import RIVER
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question
from theorycheck.mdp.model import MDP
from theorycheck.notation import sup
from theorycheck.validation import Array


def contraction(mdp: MDP, Q1: Array, Q2: Array, mass: float = 1) -> list[Line]:
    gamma, P, dV = mdp.gamma, mass * mdp.P, Q1.max(axis=1) - Q2.max(axis=1)
    moved = bellman(mdp, mass * Q1) - bellman(mdp, mass * Q2)  # scaling Q scales the kernel
    return [
        Line("", r"|TQ_1 - TQ_2|(s,a)", abs(moved)),
        Line("==", r"\gamma\,|P(V_1 - V_2)|", gamma * abs(P @ dV), "The rewards cancel."),
        Line("<=", r"\gamma\,P|V_1 - V_2|", gamma * P @ abs(dV), "Errors of opposite sign stop cancelling."),
        Line(
            "<=",
            r"\gamma\,P \max_a |Q_1 - Q_2|",
            gamma * P @ abs(Q1 - Q2).max(axis=1),
            "A maximum moves no further than its entries do.",
        ),
        Line(
            "<=", r"\gamma\,\|Q_1 - Q_2\|_\infty", gamma * sup(Q1 - Q2), "An average is at most the maximum."
        ),
    ]


def improvement(mdp: MDP, policy: Array, greedy: bool = True) -> list[Line]:
    best, Q = solve(mdp).Q, evaluate(mdp, policy).Q
    after = evaluate(mdp, (Q if greedy else -Q).argmax(axis=1)).Q
    return [
        Line("", r"(Q^* - Q^{\pi'})(s,a)", best - after),
        Line(
            "<=",
            r"Q^* - TQ^\pi",
            best - bellman(mdp, Q),
            r"$TQ^\pi$ is greedy for one step, and $\pi'$ is greedy at every step.",
        ),
        Line("==", r"TQ^* - TQ^\pi", bellman(mdp, best) - bellman(mdp, Q), "$Q^*$ is the fixed point."),
        Line("<=", r"\gamma\,\|Q^* - Q^\pi\|_\infty", mdp.gamma * sup(best - Q), "The contraction above."),
    ]


def _two_guesses(mdp: MDP) -> dict[str, Any]:
    best = solve(mdp)
    optimal = np.arange(mdp.A) == best.policy[:, None]
    error = np.resize([0.8, -0.5, 1.0], (mdp.S, 1)) * np.where(optimal, 0.8, 1)
    return {"mdp": mdp, "Q1": best.Q, "Q2": best.Q + error}


def _race(gamma: float) -> tuple[Plot, str]:
    S, k = 8, np.arange(41)
    left, right = (
        np.eye(S)[np.maximum(np.arange(S) - 1, 0)],
        np.eye(S)[np.minimum(np.arange(1, S + 1), S - 1)],
    )
    mdp = MDP(
        np.stack([left, 0.8 * right + 0.2 * left], axis=1), np.outer(np.arange(S) == S - 1, [0, 1]), gamma
    )
    best, improved = solve(mdp).Q, policy_iteration(mdp)
    by_values = value_iteration(mdp, steps=40, Q0=improved.history[0], history=True).history
    assert by_values is not None
    values, policies = (np.array([sup(Q - best) for Q in run]) for run in (by_values, improved.history))
    series = [
        Series("value iteration", k, values / values[0], style="line"),
        Series("policy iteration", k[: len(policies)], policies / values[0]),
        Series("the bound γᵏ", k, gamma**k, style="bound"),
    ]
    says = f"Policy iteration is exact after {len(policies) - 1} steps. After 40, value iteration is off by "
    plot = Plot(
        "A corridor of eight states", "iteration k", "share of the first error left", series, False, False
    )
    return plot, f"{says}{values[-1]:.2g}."


def _steps_to_a_tenth() -> float:
    mdp = MDP([[[1]]], [[1]], 0.9)
    return next(k for k in range(100) if sup(value_iteration(mdp, steps=k).Q - solve(mdp).Q) <= 0.1)


LESSON = Lesson(
    name="contraction",
    title="Why the Bellman operator contracts",
    claims=["dp.bellman-contraction", "dp.bellman-fixed-point", "dp.vi-rate", "dp.pi-rate"],
    idea=r"A backup $TQ = r + \gamma PV$, with $V = \max_a Q$, does three things to an error in $Q$: it "
    r"takes a maximum, averages over next states, and multiplies by $\gamma$. The first two cannot enlarge "
    "the worst error, and the third shrinks it.",
    predict=Question(
        r"Add 1 to every entry of $Q$. By how much does $TQ$ change?",
        ["By 1", "By exactly γ", "By less than γ, if transitions are random"],
        1,
        r"A constant passes through a maximum and an average unchanged. So no constant below $\gamma$ works.",
    ),
    chains=[
        Chain(
            name="contraction",
            title="One backup shrinks the error",
            setting="Here $Q_1 = Q^*$, and $Q_2$ is a guess that is off by up to 1, in both directions.",
            function=contraction,
            spaces={"mdp": spaces.mdps(), "Q1": spaces.q_functions(), "Q2": spaces.q_functions()},
            example=_two_guesses,
            model=RIVER,
            drops=[Drop("probabilities", "The rows of P sum to 1.5, not to 1.", {"mass": 1.5})],
        ),
        Chain(
            name="improvement",
            title="A step of policy iteration is at least as good as a backup",
            setting=r"Here $\pi$ always takes action 0, and $\pi'$ is greedy for $Q^\pi$.",
            function=improvement,
            spaces={"mdp": spaces.mdps(), "policy": spaces.policies()},
            example=lambda mdp: {"mdp": mdp, "policy": np.zeros(mdp.S, dtype=int)},
            model=RIVER,
            drops=[Drop("greedy", "The new policy takes the worst-looking action.", {"greedy": False})],
        ),
    ],
    figure=Figure(
        "Both methods start from the value of the same policy.",
        _race,
        {"γ": [0.5, 0.7, 0.8, 0.9, 0.95, 0.99]},
    ),
    takeaway=r"Both methods gain a factor $\gamma$ or better in each step. Value iteration often gains no "
    "more than that, while policy iteration stops as soon as its actions are right.",
    exercise=Exercise(
        r"One state pays 1 for ever, and $\gamma = 0.9$. From $Q_0 = 0$, how many backups bring the error to "
        "0.1 or less?",
        _steps_to_a_tenth,
        r"The error is exactly $10 \cdot 0.9^k$, so $k = \lceil \log 100 / \log(1/0.9) \rceil$.",
        tolerance=0,
    ),
)
