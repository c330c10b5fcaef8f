"""Why the Bellman operator contracts, and value iteration against policy iteration."""

from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.iteration import policy_iteration, value_iteration
from theorycheck.algorithms.planning import evaluate, solve
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.rates import Plot, Series
from theorycheck.lessons.common import DISCOUNTED, RIVER, discount, kernel, reward
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question
from theorycheck.lessons.terms import Named, Step, defined, given, largest, proof, total
from theorycheck.mdp.model import MDP
from theorycheck.notation import sup
from theorycheck.validation import Array


def _backup(gamma: Named, r: Named, P: Named, Q: Named) -> Named:
    after = r + gamma * total("s'", P * largest("a'", Q("s'", "a'")))
    return defined(f"T{Q.stem}", after, f"the backup of ${Q.stem}$")


def contraction(mdp: MDP, Q1: Array, Q2: Array, mass: float = 1) -> list[Line]:
    (gamma, _), r, P = discount(mdp), reward(mdp.r), kernel(mass * mdp.P)
    one, two = given("Q_1", Q1, "the first table", "s a"), given("Q_2", Q2, "the second table", "s a")
    V1 = defined("V_1", largest("a", one), "the best of $Q_1$")
    V2 = defined("V_2", largest("a", two), "the best of $Q_2$")
    error = V1("s'") - V2("s'")
    return proof(
        abs(_backup(gamma, r, P, one) - _backup(gamma, r, P, two)),
        Step("==", gamma * abs(total("s'", P * error)), "The rewards cancel."),
        Step("<=", gamma * total("s'", P * abs(error)), "Errors of opposite sign stop cancelling."),
        Step(
            "<=",
            gamma * total("s'", P * largest("a'", abs(one("s'", "a'") - two("s'", "a'")))),
            "A maximum moves no further than its entries do.",
        ),
        Step(
            "<=",
            gamma * largest("s a", abs(one - two)),
            "An average is at most the maximum.",
            "The sum is no longer an average, and can exceed its largest error: {}.",
            total("s'", P),
        ),
    )


def improvement(mdp: MDP, policy: Array, greedy: bool = True) -> list[Line]:
    (gamma, _), r, P = discount(mdp), reward(mdp.r), kernel(mdp.P)
    best = given("Q^*", solve(mdp).Q, "the optimal values", "s a")
    old = given(r"Q^\pi", evaluate(mdp, policy).Q, "the values of the old policy", "s a")
    chosen = (old.value if greedy else -old.value).argmax(axis=1)
    new = given(r"Q^{\pi'}", evaluate(mdp, chosen).Q, "the values of the new policy", "s a")
    backed_up = _backup(gamma, r, P, old)
    return proof(
        best - new,
        Step(
            "<=",
            best - backed_up,
            r"$TQ^\pi$ is greedy for one step, and $\pi'$ is greedy at every step.",
            "The new policy earns less than one greedy step would: {}, but {}.",
            new,
            backed_up,
        ),
        Step("==", _backup(gamma, r, P, best) - backed_up, "A backup leaves $Q^*$ as it is."),
        Step("<=", gamma * largest("s a", abs(best - old)), "The contraction above."),
    )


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
    says = (
        f"Policy iteration is exact after {len(policies) - 1} steps. After 40, value iteration has "
        f"{series[0].y[-1]:.2g} of its first error left, and the bound allows {series[2].y[-1]:.2g}."
    )
    plot = Plot(
        "The largest error in Q, as a share of the first",
        "iteration k",
        "share of the first error left",
        series,
        False,
        False,
    )
    return plot, says


def _steps_to_a_tenth() -> float:
    mdp = MDP([[[1]]], [[1]], 0.9)
    return next(k for k in range(100) if sup(value_iteration(mdp, steps=k).Q - solve(mdp).Q) <= 0.1)


LESSON = Lesson(
    name="contraction",
    title="Why the Bellman operator contracts",
    claims=["dp.bellman-contraction", "dp.bellman-fixed-point", "dp.vi-rate", "dp.pi-rate"],
    proves=["dp.bellman-contraction"],
    scene=DISCOUNTED,
    idea="A backup turns any table $Q$ into "
    r"$TQ(s,a) = r(s,a) + \gamma \sum_{s'} P(s' \mid s,a) \max_{a'} Q(s',a')$. It does three things to an "
    r"error in $Q$: it takes a maximum, averages over next states, and multiplies by $\gamma$. The first two "
    "cannot enlarge the worst error, and the third shrinks it.",
    predict=Question(
        r"Add 1 to every entry of $Q$. By how much does $TQ$ change?",
        {
            "By 1": r"The 1 is earned a step later, so it is discounted: it arrives as $\gamma$.",
            "By exactly γ": "A constant passes through a maximum and an average unchanged. So no constant "
            r"below $\gamma$ works.",
            "By less than γ, if transitions are random": "Averaging shrinks an error only where it differs "
            "between next states. This one is 1 at all of them, so its average is 1.",
        },
        1,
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
            drops=[
                Drop(
                    "probabilities",
                    "Each row of $P$ now sums to 1.5.",
                    {"mass": 1.5},
                    "the rows of $P$ sum to 1",
                )
            ],
        ),
        Chain(
            name="improvement",
            title="A step of policy iteration is at least as good as a backup",
            setting=r"The policy $\pi$ always takes action 0. The new policy $\pi'$ is greedy: in each state "
            r"it takes the action with the largest $Q^\pi$.",
            function=improvement,
            spaces={"mdp": spaces.mdps(), "policy": spaces.policies()},
            example=lambda mdp: {"mdp": mdp, "policy": np.zeros(mdp.S, dtype=int)},
            model=RIVER,
            drops=[
                Drop(
                    "greedy",
                    "The new policy now takes the worst-looking action.",
                    {"greedy": False},
                    "the new policy is greedy",
                )
            ],
        ),
    ],
    figure=Figure(
        "A corridor has eight states, and only its right end pays. Value iteration repeats the backup, and "
        "policy iteration repeats the step above. Both start from the values of the same policy.",
        _race,
        {"γ": [0.5, 0.7, 0.8, 0.9, 0.95, 0.99]},
    ),
    takeaway=r"Both methods gain a factor $\gamma$ or better in each step. Value iteration often gains no "
    "more than that, while policy iteration stops as soon as its actions are right.",
    exercise=Exercise(
        r"One state pays 1 for ever, and $\gamma = 0.9$. From $Q = 0$, how many backups bring the error to "
        "0.1 or less?",
        _steps_to_a_tenth,
        r"After $k$ backups the error is exactly $10 \cdot 0.9^k$, so "
        r"$k = \lceil \log 100 / \log(1/0.9) \rceil$.",
    ),
)
