"""The simulation lemma, and why variance turns h⁴ into h³."""

from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.generative import sample_counts
from theorycheck.algorithms.planning import evaluate, solve
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.rates import Plot, Series
from theorycheck.instances.stochastic_approximation import RewardProcess
from theorycheck.lessons.common import RIVER, variances
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question
from theorycheck.mdp.model import MDP
from theorycheck.notation import span, sup
from theorycheck.validation import Array


def simulation(mdp: MDP, P_hat: Array, policy: Array, pay: float = 1) -> list[Line]:
    gamma, h, true = mdp.gamma, mdp.h, mdp.replace(r=pay * mdp.r)
    V, taken = evaluate(true, policy).V, (np.arange(mdp.S), policy)
    error, tv = (P_hat - mdp.P) @ V, abs(P_hat - mdp.P)[taken].sum(axis=1).max() / 2

    def summed(r: Array) -> Array:
        return evaluate(MDP(P_hat, r, gamma), policy).V

    return [
        Line("", r"|\hat V - V|(s)", abs(summed(true.r) - V)),
        Line(
            "==",
            r"\gamma\,|(I - \gamma \hat P)^{-1} (\hat P - P) V|",
            gamma * abs(summed(error)),
            "Subtract the two Bellman equations: one-step errors add up like rewards.",
        ),
        Line(
            "<=",
            r"\gamma h\,\|(\hat P - P) V\|_\infty",
            gamma * h * sup(error[taken]),
            "Suppose the worst error is made at every step. This is the first $h$.",
        ),
        Line(
            "<=",
            r"\gamma h\,\varepsilon\,(\max V - \min V)",
            gamma * h * tv * span(V),
            "Suppose the misplaced probability goes from the best state to the worst.",
        ),
        Line(
            "<=",
            r"\gamma h^2 \varepsilon",
            gamma * h**2 * tv,
            "Values lie in $[0, h]$. This is the second $h$.",
        ),
    ]


def total_variance(mdp: MDP, policy: Array, own_values: bool = True) -> list[Line]:
    gamma, h = mdp.gamma, mdp.h
    V = evaluate(mdp, policy).V if own_values else h * (np.arange(mdp.S) % 2)
    local = gamma**2 * variances(mdp.P, V)

    def summed(r: Array, discount: float) -> Array:
        return evaluate(MDP(mdp.P, r, discount), policy).V

    return [
        Line("", r"((I - \gamma P)^{-1} \sigma)(s)^2", summed(np.sqrt(local), gamma) ** 2),
        Line("<=", r"h\,(I - \gamma P)^{-1} \sigma^2", h * summed(local, gamma), "Jensen's inequality."),
        Line(
            "<=",
            r"2h\,\|(I - \gamma^2 P)^{-1} \sigma^2\|_\infty",
            2 * h * sup(summed(local, gamma**2)),
            r"Discounting by $\gamma^2$ loses at most half of a sum.",
        ),
        Line(
            "<=",
            r"h^3/2",
            h**3 / 2,
            "That sum is the variance of the whole return, which lies in $[0, h]$: it is at most $h^2/4$.",
        ),
    ]


def _estimated(mdp: MDP) -> dict[str, Any]:
    return {"mdp": mdp, "P_hat": sample_counts(mdp, samples=50)[0] / 50, "policy": solve(mdp).policy}


def _errors(samples: float) -> tuple[Plot, str]:
    h = np.array([2.5, 5, 10, 20, 40, 80])
    exact = np.sqrt([RewardProcess(1 - 1 / x).plug_in_mse(int(samples)) for x in h])
    series = [
        Series("by the range: h²/(2√N)", h, h**2 / np.sqrt(4 * samples), style="bound"),
        Series("by the variance: √(h³/2N)", h, np.sqrt(h**3 / (2 * samples)), style="bound"),
        Series("exact", h, exact),
    ]
    slope = np.polyfit(np.log(h), np.log(exact), 1)[0]
    says = f"The exact error grows as h to the power {slope:.2f}. At h = 80 it is {exact[-1]:.2g}."
    return Plot("A state that pays 1 until it falls", "h = 1/(1−γ)", "root mean squared error", series), says


def _loss() -> float:
    return 10 - evaluate(MDP([[[0.99, 0.01]], [[0.0, 1.0]]], [[1], [0]], 0.9), [0, 0]).V[0]


_POLICIES = spaces.policies(deterministic=True)

LESSON = Lesson(
    name="simulation",
    title="The simulation lemma, and what variance saves",
    claims=["generative.model-based-rate", "lemma.simulation", "lemma.total-variance"],
    idea=r"Estimate each row of $P$ from $N$ samples, and evaluate a policy in the estimate $\hat P$. With "
    r"$h = 1/(1-\gamma)$, each step errs by up to $h/\sqrt{N}$ and about $h$ steps matter, which suggests "
    "$N \\approx h^4$. But a trajectory cannot be that surprising at every step.",
    predict=Question(
        "The horizon $h$ doubles. On the hardest MDP, how many more samples keep the error the same?",
        ["4 times", "8 times", "16 times"],
        1,
        "The sample size grows as $h^3$. The first proof gives $h^4$, and the second recovers one factor.",
    ),
    chains=[
        Chain(
            name="simulation",
            title="The simulation lemma",
            setting=r"The policy is the optimal one, and $\hat P$ comes from 50 samples of each pair. "
            r"$\varepsilon$ is the largest total variation distance between a row and its estimate.",
            function=simulation,
            spaces={"mdp": spaces.mdps(gamma=(0, 0.99)), "P_hat": spaces.kernels(), "policy": _POLICIES},
            example=_estimated,
            model=RIVER,
            drops=[Drop("bounded-rewards", "Rewards are 20 times as large.", {"pay": 20})],
            cases=500,
        ),
        Chain(
            name="total-variance",
            title="The variances along a trajectory share one budget",
            setting=r"The one-step error is really of size $\sigma/\sqrt{N}$, where $\sigma^2 = \gamma^2 "
            r"\mathrm{Var}_P(V)$. So $N$ times the squared error is about the first line.",
            function=total_variance,
            spaces={"mdp": spaces.mdps(gamma=(0, 0.99)), "policy": _POLICIES},
            example=lambda mdp: {"mdp": mdp, "policy": solve(mdp).policy},
            model=RIVER,
            drops=[
                Drop(
                    "own-values",
                    "V alternates between 0 and h: it is no policy's value.",
                    {"own_values": False},
                )
            ],
            cases=500,
        ),
    ],
    figure=Figure(
        "The error of the plug-in value, against the leading terms of the two bounds.",
        _errors,
        {"samples N": [1000, 3000, 10_000, 30_000, 100_000]},
    ),
    takeaway="A return lies between 0 and $h$, so its variance is at most $h^2/4$, however the steps share "
    "it. Charging each step its own variance, in place of the whole range, turns $h^4$ into $h^3$.",
    exercise=Exercise(
        r"A state pays 1 for ever, and $\gamma = 0.9$. A wrong model lets it fall, with probability 0.01 at "
        "each step, to a state that never pays. By how much is its value underestimated?",
        _loss,
        r"It is $10 - 1/(1 - 0.9 \cdot 0.99)$, close to the lemma's bound $\gamma h^2 \varepsilon = 0.9$.",
    ),
)
