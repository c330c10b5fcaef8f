"""Why Q-learning overestimates, and pays a factor of the horizon that TD does not."""

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import solve
from theorycheck.algorithms.q_learning import q_learning
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.rates import Plot, Series
from theorycheck.instances.stochastic_approximation import RewardProcess
from theorycheck.lessons.common import DISCOUNTED, RIVER, discount, kernel, reward
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question
from theorycheck.lessons.terms import (
    Step,
    defined,
    expected_best,
    expected_maximum,
    given,
    largest,
    proof,
    sqrt,
    total,
)
from theorycheck.mdp.model import MDP


def overestimation(mdp: MDP, offset: float = 0) -> list[Line]:
    (gamma, _), r, P = discount(mdp), reward(mdp.r), kernel(mdp.P)
    V, c = given("V^*", solve(mdp).V, "the optimal values", "s"), given("c", offset, "a sample's bias")
    X = defined("X", r + gamma * V("s'") + c, "the sampled backup")
    mean = defined("m", total("s'", P * X), "the mean of $X$")
    variance = defined("v", total("s'", P * (X - mean) ** 2), "the variance of $X$")
    top = largest("a", mean)
    return proof(
        V,
        Step(
            "==",
            top,
            "Each sampled backup is unbiased, so this is Bellman's equation.",
            "Every mean carries the bias {}, and so does the largest.",
            c,
        ),
        Step(
            "<=",
            expected_best(P, X),
            "Choosing after seeing the noise can only help. This slack is the bias.",
        ),
        Step("<=", top + expected_best(P, X - mean), "The bias is largest when the actions are tied."),
        Step(
            "<=",
            top + sqrt(total("a", variance)),
            "A maximum is at most the root of the sum of squares. The bias is of the order of the noise.",
        ),
    )


def _errors(actions: int) -> tuple[Plot, str]:
    h, measured, td = np.array([4, 8, 16, 32]), [], []
    for T, process in ((16 * x * x, RewardProcess(1 - 1 / x)) for x in h.tolist()):
        one = process.mdp()
        tied = MDP(one.P.repeat(actions, axis=1), one.r.repeat(actions, axis=1), one.gamma)
        errors = q_learning(tied, steps=T, trials=256).V[:, 0] - process.values()[0]
        measured.append(T * np.mean(errors**2))
        td.append(T * process.td_mse(T))
    series = [Series("Q-learning, 256 runs", h, measured), Series("TD, exact", h, td, style="line")]
    slopes = [np.polyfit(np.log(h), np.log(y), 1)[0] for y in (measured, td)]
    says = f"The slopes are {slopes[0]:.1f} for Q-learning and {slopes[1]:.1f} for TD. At h = 32, "
    plot = Plot("Identical actions, T = 16h² steps", "h = 1/(1−γ)", "T × mean squared error", series)
    return (
        plot,
        f"{says}{np.mean(errors > 0):.0%} of the runs are too high; their mean error is {errors.mean():.2g}.",
    )


LESSON = Lesson(
    name="overestimation",
    title="Why Q-learning overestimates, and TD does not",
    claims=[
        "generative.overestimation",
        "generative.q-learning-lower",
        "generative.q-learning-rate",
        "generative.td-rate",
    ],
    scene=DISCOUNTED,
    idea="Temporal-difference learning (TD) and Q-learning both move an estimate towards a backup at one "
    "sampled next state. TD is linear in its estimate, so its noise averages out. Q-learning takes a "
    "maximum, which favours whichever action was luckiest. That turns noise into a bias of one sign, and the "
    "backups then add the bias up over the horizon.",
    predict=Question(
        "Give a one-action MDP a second action, an exact copy of the first. What happens to Q-learning's "
        "error?",
        {
            "It falls: there are twice as many samples": "It would if the two estimates were averaged. "
            "Q-learning takes the larger of them.",
            "Nothing: the values are the same": "The true values are the same, but their estimates are "
            "not. The larger of two unbiased estimates is too high on average.",
            "It grows": "The two copies get independent noise, and the maximum follows the higher one.",
        },
        2,
    ),
    chains=[
        Chain(
            name="overestimation",
            title="One sampled backup of the true values is already too high",
            setting=r"Each action $a$ draws its own next state $s'$. The mean $\mathbb{E}$ is over all of "
            "those draws, and is computed as an exact sum.",
            function=overestimation,
            spaces={"mdp": spaces.mdps(states=(1, 4), gamma=(0, 0.99))},
            example=lambda mdp: {"mdp": mdp},
            model=RIVER,
            drops=[
                Drop("unbiased", "Each sample is now too low by ½.", {"offset": -0.5}, "samples are unbiased")
            ],
            cases=400,
        )
    ],
    figure=Figure(
        "A state pays 1 until it falls, and all its actions are the same. Each method runs for $T$ steps, "
        "and the samples that it needs grow like its curve. With one action, Q-learning is TD.",
        _errors,
        {"identical actions": [1, 2, 3, 4]},
    ),
    takeaway=r"Unbiased errors over $h$ steps add up like $\sqrt{h}$, and biases "
    "like $h$. Squared, that is the factor between TD's $h^3$ samples and Q-learning's $h^4$.",
    exercise=Exercise(
        "Three actions are each worth 0. Their estimates are independent, and are $+1$ or $-1$ with equal "
        "probability. What is the mean of the largest estimate?",
        lambda: expected_maximum(np.tile([-1.0, 1.0], (3, 1)), np.full((3, 2), 0.5)),
        "The largest is $-1$ only if all three are, so the mean is $7/8 - 1/8$.",
    ),
)
