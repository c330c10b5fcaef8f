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
from theorycheck.lessons.common import DISCOUNTED, RIVER, discount
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question
from theorycheck.lessons.terms import Step, given, largest, proof, sqrt, total
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array


def _expected_counts(mdp: MDP, habit: Array) -> Array:
    return 100_000 * mdp.A * habit[..., None] * mdp.P


def suboptimality(mdp: MDP, habit: Array, luck: Array, c_b: float = 1, covered: bool = True) -> list[Line]:
    (_, h), best = discount(mdp), solve(mdp)
    rho = given(r"\rho", np.full(mdp.S, 1 / mdp.S), "the law of the first state", "s")
    logged = given(r"\mu", habit / mdp.S, "the law of the log's pairs", "s a")
    # The log's luck, in standard deviations, is an input: a random draw could not be replayed exactly.
    expected = _expected_counts(mdp, habit)
    counts = np.maximum(np.round(expected + luck * np.sqrt(expected)), 0).astype(int)
    plan = pessimistic_fixed_point(counts, mdp.r, mdp.gamma, c_b=c_b)
    b = given("b", lcb_penalty(counts, plan.V, mdp.gamma, c_b=c_b), "the penalty", "s a")
    errors = abs((empirical_kernel(counts) - mdp.P) @ plan.V)
    if c_b:
        assume(le(errors, b.value))
    error = given("e", errors, r"the size of the error in the mean of $\hat V$", "s a")
    V = given("V^*", best.V, "the optimal values", "s")
    earned = given(r"V^{\hat\pi}", evaluate(mdp, plan.policy).V, "what the learner's policy earns", "s")
    V_hat = given(r"\hat V", plan.V, "the learner's estimate of its value", "s")
    d = given("d^*", occupancy(mdp, best.policy, rho.value), "the optimal policy's share of visits", "s a")
    bound = concentrability(mdp, logged.value, rho.value) if covered else 1
    C = given("C^*", bound, "the coverage constant")
    return proof(
        total("s", rho * (V - earned)),
        Step(
            "<=",
            total("s", rho * (V - V_hat)),
            "Pessimism: the learner earns at least its estimate. From here on its policy does not appear.",
            "The estimate is too high: {}, but the policy earns {}.",
            total("s", rho * V_hat),
            total("s", rho * earned),
        ),
        Step(
            "<=",
            2 * h * total("s a", d * b),
            "Along the optimal policy, each step loses a penalty, and an error no larger than it.",
            "The errors exceed the penalties: {}, but {}.",
            total("s a", d * error),
            total("s a", d * b),
        ),
        Step("<=", 2 * h * sqrt(total("s a", d * b**2)), "Jensen's inequality."),
        Step(
            "<=",
            2 * h * sqrt(C * total("s a", logged * b**2)),
            r"Coverage: $d^* \le C^* \mu$ at every pair. The least such constant is the log's coverage.",
            "The log is short of a pair that the optimal policy needs: {}, but {}.",
            largest("s a", d / logged),
            C,
        ),
    )


def _mostly_action_0(mdp: MDP) -> dict[str, MDP | Array]:
    habit = np.full((mdp.S, mdp.A), 0.1 / mdp.A) + np.where(np.arange(mdp.A) == 0, 0.9, 0.0)
    expected = _expected_counts(mdp, habit)
    drawn = offline_dataset(mdp, habit / mdp.S, round(expected.sum()))
    luck = (drawn - expected) / np.sqrt(np.where(expected > 0, expected, 1))
    return {"mdp": mdp, "habit": habit, "luck": luck}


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
        Series("Hoeffding's penalty, from the range", sizes, by_range, style="bound"),
        Series("VI-LCB's penalty", sizes, penalties, style="line"),
        Series("the error, 99th percentile", sizes, errors),
    ]
    says = f"At the far right, Hoeffding's penalty is {by_range[-1] / penalties[-1]:.2g} times VI-LCB's."
    return Plot("The next value is 10, or else 0", "samples N", "error in the mean", series), says


LESSON = Lesson(
    name="pessimism",
    title="Pessimism, coverage, and the shape of the penalty",
    claims=["offline.pessimism", "offline.vi-lcb-iterates", "offline.vi-lcb-rate", "offline.single-vs-all"],
    scene=DISCOUNTED,
    idea="A learner with a fixed log of transitions cannot go and check a pair that looks good by luck. So "
    r"the learner VI-LCB subtracts from each backup a penalty $b(s,a)$ that covers the error of $\hat P$. "
    "Poorly known pairs then look bad, and do no harm unless the optimal policy needs them.",
    predict=Question(
        "For the pessimistic policy to be nearly optimal, what must the log cover?",
        {
            "Every state and action": "A learner that trusts its model needs that, as any pair may look "
            "good by luck. The penalty makes an unseen pair look bad, so it is simply avoided.",
            "Whatever any policy could visit": "That would let the learner judge every policy. It needs "
            "only to underrate none of the optimal one's pairs by much, and to overrate no other.",
            "What one optimal policy visits": "After step 1 the learner's policy has left the bound, and "
            "only the optimal policy's visits remain.",
        },
        2,
    ),
    chains=[
        Chain(
            name="pessimism",
            title="From pessimism to single-policy coverage",
            setting="The log has 100,000 samples a pair on average, and mostly takes action 0. The proof "
            "assumes that the penalty covers the error.",
            function=suboptimality,
            spaces={
                "mdp": spaces.mdps(states=(1, 3), actions=(1, 3), gamma=(0.5, 0.9)),
                "habit": spaces.policies(least=0.02),
                "luck": spaces.arrays("S", "A", "S", values=(-3, 3)),
            },
            example=_mostly_action_0,
            model=RIVER,
            drops=[
                Drop(
                    "penalty",
                    "The learner now trusts its model, with next to no penalty.",
                    {"c_b": 0},
                    "the penalty covers the error",
                ),
                Drop(
                    "coverage",
                    "The log is now taken for an expert's, with $C^* = 1$.",
                    {"covered": False},
                    "the log covers the optimal policy",
                ),
            ],
            cases=150,
        )
    ],
    figure=Figure(
        r"A mean is estimated from $N$ samples. Hoeffding's penalty knows only the range $h = 10$, and falls "
        r"as $h/\sqrt{N}$. VI-LCB's is the larger of two terms. One falls as $\sqrt{v/N}$, where $v$ is the "
        "variance. The other falls as $h/N$: it is the steep start of the solid curve when 0 is rare.",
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
