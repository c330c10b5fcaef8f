"""Robust duality: moving mass is clipping values."""

from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import solve
from theorycheck.algorithms.robust import worst_case
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.rates import Plot, Series
from theorycheck.lessons.common import DISCOUNTED, RIVER
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question
from theorycheck.lessons.terms import Named, Step, defined, given, least, proof, smaller, total
from theorycheck.mdp.model import MDP
from theorycheck.notation import span, variance
from theorycheck.validation import Array


def _symbols(p: Array, q: Array, V: Array, alpha: float, sigma: float) -> tuple[Named, ...]:
    """p, q, V, α and σ, and then the clipped values and the mass moved."""
    law = given("p", p, "the law of the next state", "s")
    moved_law = given("q", q, "the adversary's law", "s")
    values, ceiling = given("V", V, "the values", "s"), given(r"\alpha", alpha, "the ceiling")
    clipped = defined(r"V_\alpha", smaller(values, ceiling), "the clipped values")
    moved = defined("m", total("s", abs(moved_law - law)) / 2, "the mass moved")
    return law, moved_law, values, ceiling, given(r"\sigma", sigma, "the budget"), clipped, moved


def weak_duality(p: Array, aim: Array, V: Array, alpha: float, sigma: float, reach: float = 1) -> list[Line]:
    distance = abs(aim - p).sum() / 2
    reached = aim if distance <= reach * sigma else p + reach * sigma / distance * (aim - p)
    law, q, values, ceiling, budget, clipped, moved = _symbols(p, reached, V, alpha, sigma)
    mean, fall = total("s", law * clipped), ceiling - least("s", clipped)
    return proof(
        total("s", q * values),
        Step(">=", total("s", q * clipped), "Clipping only lowers values."),
        Step(
            ">=", mean - moved * fall, "Each unit of moved mass falls at most from the ceiling to the floor."
        ),
        Step(
            ">=",
            mean - budget * fall,
            "The mass moved is within the budget.",
            "More mass has moved than the budget allows: {}, but {}.",
            moved,
            budget,
        ),
    )


def strong_duality(p: Array, V: Array, sigma: float, reach: float = 1) -> list[Line]:
    worst, order = worst_case(p, V, reach * sigma), np.argsort(-V)
    alpha = V[order[min(int((np.cumsum(p[order]) < sigma).sum()), len(p) - 1)]]
    law, q, values, ceiling, budget, clipped, moved = _symbols(p, worst.q, V, alpha, sigma)
    return proof(
        total("s", q * values),
        Step(
            "==",
            total("s", q * clipped),
            r"No mass is left above $\alpha$, so clipping changes nothing.",
            "Mass is left above the ceiling, and clipping takes away {}.",
            total("s", q * (values - clipped)),
        ),
        Step(
            "==",
            total("s", law * clipped) - budget * (ceiling - least("s", clipped)),
            "The whole budget fell from the ceiling to the floor.",
            "Less mass has fallen than this line charges for: {}, but {}.",
            moved,
            budget,
        ),
    )


def _dual(p: Array, V: Array, alpha: float, sigma: float) -> float:
    return p @ np.minimum(V, alpha) - sigma * (alpha - min(V.min(), alpha))


def _riskiest(mdp: MDP) -> dict[str, Any]:
    V = solve(mdp).V
    return {"p": mdp.P.reshape(-1, mdp.S)[variance(mdp.P, V).argmax()], "V": V, "sigma": 0.3}


def _towards_the_worst(mdp: MDP) -> dict[str, Any]:
    V = (case := _riskiest(mdp))["V"]
    return {
        **case,
        "aim": np.where(np.arange(mdp.S) == V.argmin(), 1.0, 0.0),
        "alpha": V.min() + 0.7 * span(V),
    }


_P, _V = np.array([0.1, 0.4, 0.3, 0.2]), np.array([0.0, 3, 6, 10])


def _dual_curve(sigma: float) -> tuple[Plot, str]:
    worst, dual = worst_case(_P, _V, sigma), [_dual(_P, _V, alpha, sigma) for alpha in _V]
    series = [
        Series("the dual bound at α", _V, dual, style="line"),
        Series("the worst mean in the ball", _V[[0, -1]], [worst.value] * 2, style="bound"),
    ]
    says = f"The worst law is ({', '.join(f'{x:.2f}' for x in worst.q)}), with mean {worst.value:.2f}. "
    plot = Plot("V = (0, 3, 6, 10), p = (0.1, 0.4, 0.3, 0.2)", "ceiling α", "mean of V", series, False, False)
    return plot, f"{says}The curve touches it at α = {_V[np.argmax(dual)]:g}."


_SPACES = {
    "p": spaces.distributions(),
    "V": spaces.value_functions(values=(0, 10)),
    "sigma": spaces.reals(0, 1),
}

LESSON = Lesson(
    name="duality",
    title="Robust duality: moving mass is clipping values",
    claims=[
        "robust.tv-duality",
        "robust.tv-weak-duality",
        "robust.contraction",
        "robust.bellman-fixed-point",
    ],
    proves=["robust.tv-weak-duality"],
    scene=DISCOUNTED,
    idea=r"Let $p$ be one row of $P$. An adversary may move a mass $\sigma$ of it, and a robust backup takes "
    "the worst mean of the values $V$ that can result. The adversary takes that mass from the best states "
    r"and drops it on the worst. Emptying the best states looks like putting a ceiling $\alpha$ on the "
    r"values, $V_\alpha = \min(V, \alpha)$, so a search over laws becomes a search over one number.",
    predict=Question(
        "The worst state has probability 0 under $p$. Does its value affect the robust backup?",
        {
            "No: it cannot be reached": "It cannot be reached under $p$, but the adversary may put the moved "
            "mass anywhere. A budget in Kullback–Leibler or χ² divergence would forbid that.",
            "Yes: the moved mass lands there": "The budget limits how much mass moves, and not where to.",
        },
        1,
    ),
    chains=[
        Chain(
            name="weak-duality",
            title="Every ceiling gives a lower bound",
            setting=r"$V = V^*$, $p$ is the row of $P$ under which it varies most, and $\sigma = 0.3$. The "
            r"law $q$ moves straight towards the worst state, and $\alpha$ is 70% of the way up the range of "
            "$V$.",
            function=weak_duality,
            spaces={**_SPACES, "aim": spaces.distributions(), "alpha": spaces.reals(0, 10)},
            example=_towards_the_worst,
            model=RIVER,
            drops=[
                Drop(
                    "ball",
                    "The adversary now moves twice the mass allowed.",
                    {"reach": 2},
                    "the adversary keeps to its budget",
                )
            ],
        ),
        Chain(
            name="strong-duality",
            title="One ceiling leaves no slack",
            setting=r"Now $q$ is the worst law, and $\alpha$ is the value at which the top $\sigma$ of the "
            "mass ends.",
            function=strong_duality,
            spaces=_SPACES,
            example=_riskiest,
            model=RIVER,
            drops=[
                Drop(
                    "whole-budget",
                    "The adversary now uses only half of its budget.",
                    {"reach": 0.5},
                    "the whole budget is used",
                )
            ],
        ),
    ],
    figure=Figure(
        r"The last line above, as a function of $\alpha$, is called the dual. It is concave, "
        "bends only at entries of $V$, and just touches the worst mean.",
        _dual_curve,
        {"σ": [0, 0.1, 0.25, 0.35, 0.45, 0.6, 0.75, 0.95]},
    ),
    takeaway=r"The worst mean is the largest value of the dual. A robust backup "
    "therefore costs one sort more than an ordinary one, and needs no linear programme.",
    exercise=Exercise(
        r"$V = (0, 4, 10)$, $p = (0, 0.8, 0.2)$ and $\sigma = 0.3$. What is the worst mean?",
        lambda: worst_case([0, 0.8, 0.2], [0, 4, 10], 0.3).value,
        r"Move all 0.2 from the top and 0.1 from the middle, which leaves $0.7 \cdot 4$. The dual at $\alpha "
        r"= 4$ agrees: $4 - 0.3 \cdot 4$.",
    ),
)
