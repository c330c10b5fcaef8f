"""From Bradley-Terry to DPO to VPO."""

from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.preferences import dpo, vpo
from theorycheck.algorithms.rlhf import (
    calibrate,
    dpo_loss,
    kl_policy,
    kl_value,
    log_partition,
    optimal_kl_value,
    preference_loss,
)
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.rates import Plot, Series
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question
from theorycheck.validation import Array


def tilting(r: Array, pi: Array, pi_ref: Array, beta: float, tilt: float = 1) -> list[Line]:
    value = beta * log_partition(r, beta, pi_ref=pi_ref).mean()
    divergence = (pi * np.log(pi / kl_policy(tilt * r, beta, pi_ref=pi_ref))).sum(axis=1).mean()
    return [
        Line(
            "",
            r"\mathbb{E}_\pi r - \beta\,\mathrm{KL}(\pi \| \pi_{\text{ref}})",
            kl_value(r, pi, beta, pi_ref=pi_ref),
        ),
        Line(
            "==",
            r"\beta \log Z - \beta\,\mathrm{KL}(\pi \| \pi_r)",
            value - beta * divergence,
            r"Substitute $r = \beta \log(\pi_r/\pi_{\text{ref}}) + \beta \log Z$.",
        ),
        Line(
            "<=",
            r"\beta \log Z = J^*(r)",
            value,
            r"A divergence is never negative, and is 0 at $\pi = \pi_r$.",
        ),
    ]


def objective(
    r: Array, wins: Array, pi_ref: Array, beta: float, shift: float = 0, reference: bool = True
) -> list[Line]:
    r = calibrate(r, pi_cal=pi_ref) + shift
    pi, value = kl_policy(r, beta, pi_ref=pi_ref), optimal_kl_value(r, beta, pi_ref=pi_ref)
    loss = dpo_loss(pi, wins, beta, pi_ref=pi_ref if reference else None)
    return [
        Line("", r"\ell(r) + J^*(r)", preference_loss(r, wins) + value),
        Line(
            "==",
            r"\ell_{\text{DPO}}(\pi_r) + J^*(r)",
            loss + value,
            r"The likelihood sees only differences of $r$, in which $\log Z$ cancels. This step is DPO.",
        ),
        Line(
            "==",
            r"\ell_{\text{DPO}}(\pi_r) + \beta\,\mathrm{KL}(\pi_{\text{ref}} \| \pi_r)",
            loss + beta * (pi_ref * np.log(pi_ref / pi)).sum(axis=1).mean(),
            r"Average the same substitution over $\pi_{\text{ref}}$, where $r$ has mean 0. This step is VPO.",
        ),
    ]


def _policies(alpha: float) -> tuple[Plot, str]:
    n = 10 * 2 ** np.arange(7)
    logs = [np.array([[[0, 0.6 * size], [0.4 * size, 0]]]).round() for size in n]
    online, offline = (
        [vpo(wins, 1, alpha=alpha, sign=sign, bound=5).policy[0, 0] for wins in logs] for sign in (1, -1)
    )
    plain = [dpo(wins, 1).policy[0, 0] for wins in logs]
    series = [Series("online VPO", n, online, style="line"), Series("offline VPO", n, offline, style="line")]
    series.append(Series("DPO", n, plain, style="bound"))
    plot = Plot(
        "One answer wins 60% of the time", "comparisons", "probability of that answer", series, log_y=False
    )
    return (
        plot,
        f"With ten comparisons: {online[0]:.3f} online, {plain[0]:.3f} for DPO, {offline[0]:.3f} offline.",
    )


_CASE: dict[str, Any] = {"r": np.array([[1, 0.5, -1]]), "pi_ref": np.array([[0.2, 0.5, 0.3]]), "beta": 0.5}
_SPACES = {
    "r": spaces.rewards(states=(1, 3), values=(-2, 2)),
    "pi_ref": spaces.policies(least=0.01),
    "beta": spaces.reals(0.2, 3),
}

LESSON = Lesson(
    name="preferences",
    title="From Bradley–Terry to DPO to VPO",
    claims=[
        "rlhf.bradley-terry",
        "rlhf.kl-optimal-policy",
        "rlhf.dpo",
        "rlhf.calibrated-value",
        "rlhf.vpo-objective",
    ],
    idea=r"In the Bradley–Terry model an answer beats another with log-odds equal to their difference in "
    r"reward; $\ell(r)$ is the negative log-likelihood. The best policy near a reference is $\pi_r = "
    r"\pi_{\text{ref}} \exp(r/\beta)/Z$. That formula can be read backwards, so any loss on rewards is a "
    "loss on policies.",
    predict=Question(
        "Add 5 to the reward of every answer. What changes?",
        ["The likelihood", "The best policy", "Only the best value"],
        2,
        "Preferences cannot see a shift, and the value can. So VPO, which uses the value, must first fix the "
        "shift.",
    ),
    chains=[
        Chain(
            name="tilting",
            title="The best policy tilts the reference",
            setting=r"One prompt has answers with $r = (1, 0.5, -1)$ and $\pi_{\text{ref}} = (0.2, 0.5, "
            r"0.3)$. $\beta = 1/2$, and $\pi$ is uniform.",
            function=tilting,
            spaces={**_SPACES, "pi": spaces.policies(least=0.01)},
            example=lambda _: {**_CASE, "pi": np.full((1, 3), 1 / 3)},
            drops=[Drop("temperature", "The tilt is only half as strong as 1/β.", {"tilt": 0.5})],
            cases=500,
        ),
        Chain(
            name="vpo",
            title="The reward drops out of the objective",
            setting=r"Offline VPO minimises $\ell(r) + \alpha J^*(r)$ over rewards of mean 0. Here $\alpha = "
            "1$, the mean is under the reference, and there are 12 comparisons.",
            function=objective,
            spaces={**_SPACES, "wins": spaces.arrays("S", "A", "A", values=(0, 5), whole=True)},
            example=lambda _: {**_CASE, "wins": np.array([[[0, 3, 3], [1, 0, 3], [1, 1, 0]]])},
            drops=[
                Drop("reference", "The DPO loss leaves out the reference policy.", {"reference": False}),
                Drop("calibration", "The reward has mean 1, not 0.", {"shift": 1}),
            ],
            cases=500,
        ),
    ],
    figure=Figure(
        "The reference is uniform and β = 1. The value term matters most when comparisons are few.",
        _policies,
        {"α": [0.25, 0.5, 1, 2, 4]},
    ),
    takeaway="DPO is maximum likelihood in other coordinates. VPO adds the best value, with a sign: offline "
    "it is pessimistic and stays nearer the reference, and online it is optimistic and moves further away.",
    exercise=Exercise(
        r"One of two answers wins 3 comparisons of 4. With a uniform reference and $\beta = 1/2$, what "
        "probability does DPO give it?",
        lambda: dpo([[[0, 3], [1, 0]]], 0.5).policy[0, 0],
        r"The fitted rewards differ by $\log 3$, so the odds are $3^{1/\beta} = 9$.",
    ),
)
