"""Why Q-learning overestimates, and pays a factor of the horizon that TD does not."""

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import solve
from theorycheck.algorithms.q_learning import q_learning
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.rates import Plot, Series
from theorycheck.instances.stochastic_approximation import RewardProcess
from theorycheck.lessons.common import RIVER, variances
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array


def overestimation(mdp: MDP, offset: float = 0) -> list[Line]:
    best = solve(mdp)
    X = mdp.r[..., None] + mdp.gamma * best.V + offset
    mean, spread = (mdp.P * X).sum(axis=2), mdp.gamma**2 * variances(mdp.P, best.V)
    top, noise = mean.max(axis=1), X - mean[..., None]
    return [
        Line("", "V^*(s)", best.V),
        Line("==", r"\max_a \mathbb{E} X_a", top, "Each sampled backup is unbiased."),
        Line(
            "<=",
            r"\mathbb{E} \max_a X_a",
            np.array([_expected_maximum(*state) for state in zip(X, mdp.P, strict=True)]),
            "Choosing after seeing the noise can only help. This slack is the bias.",
        ),
        Line(
            "<=",
            r"V^*(s) + \mathbb{E} \max_a (X_a - \mathbb{E} X_a)",
            top + np.array([_expected_maximum(*state) for state in zip(noise, mdp.P, strict=True)]),
            "The bias is largest when the actions are tied.",
        ),
        Line(
            "<=",
            r"V^*(s) + \sqrt{\sum_a \mathrm{Var}\,X_a}",
            top + np.sqrt(spread.sum(axis=1)),
            "A maximum is at most the root of the sum of squares. The bias is of the order of the noise.",
        ),
    ]


def _expected_maximum(values: Array, chances: Array) -> float:
    """E max_a X_a for independent X_a, equal to ``values[a, k]`` with probability ``chances[a, k]``."""
    order = np.argsort(values.ravel())
    own = order // values.shape[1] == np.arange(len(values))[:, None]
    at_most = np.cumsum(own * chances.ravel()[order], axis=1).prod(axis=0)
    return values.ravel()[order] @ (at_most - np.append(0, at_most[:-1]))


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
        f"{says}{np.mean(errors > 0):.0%} of the runs are too high; the bias is {errors.mean():.2g}.",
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
    idea="TD is linear in its estimate, so its noise averages out. Q-learning takes a maximum, which favours "
    "whichever action was luckiest. That turns noise into a bias of one sign, and the backups then add the "
    "bias up over the horizon.",
    predict=Question(
        "Give a one-action MDP a second action, an exact copy of the first. What happens to Q-learning's "
        "error?",
        ["It falls: there are twice as many samples", "Nothing: the values are the same", "It grows"],
        2,
        "The two copies get independent noise, and the maximum follows the higher one.",
    ),
    chains=[
        Chain(
            name="overestimation",
            title="One sampled backup of the true values is already too high",
            setting=r"$X_a = r(s,a) + \gamma V^*(s')$, with an independent next state for each action. The "
            "expectations are exact sums.",
            function=overestimation,
            spaces={"mdp": spaces.mdps(states=(1, 4), gamma=(0, 0.99))},
            example=lambda mdp: {"mdp": mdp},
            model=RIVER,
            drops=[Drop("unbiased", "Each sample is too low by ½.", {"offset": -0.5})],
            cases=400,
        )
    ],
    figure=Figure(
        "The number of samples needed grows like the curve. With one action, Q-learning is TD.",
        _errors,
        {"identical actions": [1, 2, 3, 4]},
    ),
    takeaway=r"With $h = 1/(1-\gamma)$, unbiased errors over $h$ steps add up like $\sqrt{h}$, and biases "
    "like $h$. Squared, that is the factor between TD's $h^3$ samples and Q-learning's $h^4$.",
    exercise=Exercise(
        "Three actions are each worth 0. Their estimates are independent, and are $+1$ or $-1$ with equal "
        "probability. What is the mean of the largest estimate?",
        lambda: _expected_maximum(np.tile([-1.0, 1.0], (3, 1)), np.full((3, 2), 0.5)),
        "The largest is $-1$ only if all three are, so the mean is $7/8 - 1/8$.",
    ),
)
