"""Pessimism, coverage, and why the penalty has its shape."""

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.offline import (
    concentrability,
    empirical_kernel,
    lcb_penalty,
    offline_dataset,
    pessimistic_fixed_point,
)
from theorycheck.algorithms.planning import evaluate, occupancy, solve
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.rates import Plot, Series
from theorycheck.engine.relations import assume, le
from theorycheck.instances.floors import binomial
from theorycheck.lessons.common import RIVER
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array


def suboptimality(mdp: MDP, habit: Array, c_b: float = 1, covered: bool = True) -> list[Line]:
    best, rho, logged = solve(mdp), np.full(mdp.S, 1 / mdp.S), habit / mdp.S
    counts = offline_dataset(mdp, logged, 100_000 * mdp.S * mdp.A)
    plan = pessimistic_fixed_point(counts, mdp.r, mdp.gamma, c_b=c_b)
    b = lcb_penalty(counts, plan.V, mdp.gamma, c_b=c_b)
    if c_b:
        assume(le(abs((empirical_kernel(counts) - mdp.P) @ plan.V), b))
    d, C = occupancy(mdp, best.policy, rho), concentrability(mdp, logged, rho) if covered else 1
    return [
        Line("", r"V^*(\rho) - V^{\hat\pi}(\rho)", rho @ (best.V - evaluate(mdp, plan.policy).V)),
        Line(
            "<=",
            r"V^*(\rho) - \hat V(\rho)",
            rho @ (best.V - plan.V),
            r"Pessimism: $\hat\pi$ earns at least its estimate. From here on only $\pi^*$ appears.",
        ),
        Line(
            "<=",
            r"2h\,\mathbb{E}_{d^*} b",
            2 * mdp.h * (d * b).sum(),
            "Along the optimal policy, each step loses a penalty, and an error no larger than it.",
        ),
        Line(
            "<=",
            r"2h \sqrt{\mathbb{E}_{d^*} b^2}",
            2 * mdp.h * np.sqrt((d * b**2).sum()),
            "Jensen's inequality.",
        ),
        Line(
            "<=",
            r"2h \sqrt{C^*\,\mathbb{E}_{d^b} b^2}",
            2 * mdp.h * np.sqrt(C * (logged * b**2).sum()),
            r"Coverage: $d^* \le C^* d^b$, where $d^b$ is the law of the log.",
        ),
    ]


def _mostly_action_0(mdp: MDP) -> dict[str, MDP | Array]:
    return {
        "mdp": mdp,
        "habit": np.full((mdp.S, mdp.A), 0.1 / mdp.A) + np.where(np.arange(mdp.A) == 0, 0.9, 0.0),
    }


def _penalties(p: float) -> tuple[Plot, str]:
    sizes, V, errors, penalties = 1000 * 4 ** np.arange(6), np.array([10.0, 0.0]), [], []
    for n in sizes.tolist():
        falls, chances = binomial(n, p)
        order = np.argsort(abs(falls / n - p))
        errors.append(10 * abs(falls / n - p)[order][np.searchsorted(chances[order].cumsum(), 0.99)])
        counts = np.array([[[n - round(n * p), round(n * p)]], [[0, n]]])
        penalties.append(lcb_penalty(counts, V, 0.9, c_b=1)[0, 0])
    by_range = 10 * np.sqrt(np.log(2 * sizes * 10 / 0.1) / 4 / sizes)
    series = [
        Series("a penalty from the range alone", sizes, by_range, style="bound"),
        Series("VI-LCB's penalty, c_b = 1", sizes, penalties, style="line"),
        Series("the error, 99th percentile", sizes, errors),
    ]
    says = f"At the far right, the range alone charges {by_range[-1] / penalties[-1]:.2g} times as much."
    return Plot("The next value is 10, or else 0", "count N(s, a)", "error in the mean", series), says


LESSON = Lesson(
    name="pessimism",
    title="Pessimism, coverage, and the shape of the penalty",
    claims=["offline.pessimism", "offline.vi-lcb-iterates", "offline.vi-lcb-rate", "offline.single-vs-all"],
    idea="A learner with a fixed log cannot go and check a pair that looks good by luck. So VI-LCB subtracts "
    r"a penalty $b$ that covers the error: $\hat Q = \max\{r + \gamma \hat P \hat V - b, 0\}$. Poorly known "
    "pairs then look bad, and do no harm unless the optimal policy needs them.",
    predict=Question(
        "For the pessimistic policy to be nearly optimal, what must the log cover?",
        ["Every state and action", "Whatever any policy could visit", "What one optimal policy visits"],
        2,
        "After step 1 the learner's policy has left the bound, and only the optimal occupancy $d^*$ remains.",
    ),
    chains=[
        Chain(
            name="pessimism",
            title="From pessimism to single-policy coverage",
            setting=r"The log has 100,000 samples a pair on average, and mostly takes action 0. The start "
            r"$\rho$ is uniform, $h = 1/(1-\gamma)$ and $c_b = 1$. The proof assumes $|(\hat P - P)\hat V| "
            r"\le b$.",
            function=suboptimality,
            spaces={
                "mdp": spaces.mdps(states=(1, 3), actions=(1, 3), gamma=(0.5, 0.9)),
                "habit": spaces.policies(least=0.02),
            },
            example=_mostly_action_0,
            model=RIVER,
            drops=[
                Drop("penalty", "The learner trusts its model: the penalty's constant is 0.", {"c_b": 0}),
                Drop("coverage", "The log is taken for an expert's, with C* = 1.", {"covered": False}),
            ],
            cases=150,
        )
    ],
    figure=Figure(
        r"The penalty is the larger of a variance term, of order $\sqrt{\mathrm{Var}/N}$, and a range term, "
        "of order $h/N$. The second guards against rare events that the log has hardly seen.",
        _penalties,
        {"probability of 0": [0.001, 0.003, 0.01, 0.03, 0.1, 0.5]},
    ),
    takeaway="The bound is the penalty along the optimal policy, so the penalty should be the smallest that "
    "covers the error. Using the variance in place of the range saves a factor $h$ in samples, as in the "
    "simulation lemma.",
    exercise=Exercise(
        "There is one state. The log takes its three actions with probabilities 0.9, 0.08 and 0.02, and the "
        "second is optimal. What is $C^*$?",
        lambda: concentrability(MDP(np.ones((1, 3, 1)), [[0, 1, 0]], 0.9), [[0.9, 0.08, 0.02]], [1]),
        "It is $1/0.08$. The rarest action does not matter, because the optimal policy never takes it.",
    ),
)
