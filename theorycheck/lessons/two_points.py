"""Lower bounds: two MDPs that cannot be told apart."""

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.rates import Plot, Series
from theorycheck.instances.floors import binomial, kl, two_point_error
from theorycheck.instances.generative import ValueEstimation
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question
from theorycheck.validation import Array


def _whole_law(n: int, p: float) -> Array:
    """Bin(n, p) at every count. `binomial` drops the far tails, where alone two distant coins overlap."""
    k = np.arange(n)
    return np.exp(n * np.log(1 - p) + np.append(0.0, np.cumsum(np.log((n - k) * p / ((k + 1) * (1 - p))))))


def le_cam(n: int, p: float, q: float, cut: float, told: float = 0) -> list[Line]:
    k, f_p, f_q = np.arange(n + 1), _whole_law(n, p), _whole_law(n, q)
    wrong = (1 - told) * (f_p[k > cut * n].sum() + f_q[k <= cut * n].sum()) / 2
    return [
        Line("", r"\Pr(\text{the guess is wrong})", wrong),
        Line(
            ">=",
            r"\frac{1}{2} \sum_k \min\{f_p(k), f_q(k)\}",
            np.minimum(f_p, f_q).sum() / 2,
            "On seeing $k$ stays, any rule is wrong in one of the two worlds.",
        ),
        Line(
            ">=",
            r"\frac{1}{4} \exp(-n\,\mathrm{KL}(p, q))",
            np.exp(-n * kl(p, q)) / 4,
            "The Bretagnolle–Huber inequality. Divergence adds up over independent samples.",
        ),
        Line(
            ">=",
            r"\frac{1}{4} \exp\left(-\frac{n (q-p)^2}{q(1-q)}\right)",
            np.exp(-n * (q - p) ** 2 / (q * (1 - q))) / 4,
            r"KL is at most $\chi^2$. With $1 - q \approx 1/h$ and $q - p \approx \varepsilon/h^2$, the "
            r"exponent is of order $n\varepsilon^2/h^3$.",
        ),
    ]


def _stays(gamma: float) -> tuple[float, float]:
    """The probabilities of staying in two models whose values differ by ½."""
    family = ValueEstimation(gamma=gamma, epsilon=0.25)
    return family.mdp(0).P[0, 0, 0], family.mdp(1).P[0, 0, 0]


def _midway(_: None) -> dict[str, float]:
    p, q = _stays(0.9)
    return {"n": 500, "p": p, "q": q, "cut": (p + q) / 2}


def _laws(gamma: float, n: int) -> tuple[Plot, str]:
    def law(label: str, counts: Array, chances: Array) -> Series:
        seen = np.flatnonzero(chances > 1e-3 * chances.max())
        seen = seen[:: len(seen) // 50 + 1]
        return Series(label, n - counts[seen], chances[seen], style="line")

    p, q = _stays(gamma)
    series = [law("V = 3h/4", *binomial(n, p)), law("V = 3h/4 + ½", *binomial(n, q))]
    plot = Plot("What the learner sees", "falls among the n samples", "probability", series, False, False)
    return plot, f"The best rule errs with probability {two_point_error(n, p, q):.2g}."


_BIASES = spaces.reals(0.02, 0.98)

LESSON = Lesson(
    name="two-points",
    title="Lower bounds: two MDPs that cannot be told apart",
    claims=["generative.minimax-lower", "generative.td-lower", "offline.minimax-lower", "robust.tv-lower"],
    idea=r"To show that no algorithm can succeed, build two MDPs with different answers and nearly the same "
    r"data. A state pays 1 and stays with probability $p$, so $V = 1/(1-\gamma p)$. With $h = 1/(1-\gamma)$, "
    r"raising $p$ by order $\varepsilon/h^2$ raises $V$ by $2\varepsilon$. Whoever knows $V$ to within "
    r"$\varepsilon$ can tell the two coins apart.",
    predict=Question(
        "Two coins differ in bias by a fixed small amount. Where are they easier to tell apart?",
        ["Near bias ½", "Near bias 1", "It makes no difference"],
        1,
        "A coin that nearly always stays has a variance of only about $1/h$. That is why the bound is $h^3$, "
        "and not $h^4$.",
    ),
    chains=[
        Chain(
            name="two-points",
            title="Every rule is often wrong",
            setting=r"Here $\gamma = 0.9$, $\varepsilon = 1/4$ and $n = 500$. The world is $p$ or $q$ with "
            "equal probability, $f$ is the binomial law, and the rule guesses the bias nearer to the "
            "frequency seen.",
            function=le_cam,
            spaces={"n": spaces.integers(1, 300), "p": _BIASES, "q": _BIASES, "cut": spaces.reals(0, 1)},
            example=_midway,
            drops=[Drop("data-only", "Half of the time the rule is told the answer.", {"told": 0.5})],
            cases=400,
        )
    ],
    figure=Figure(
        "The overlap of the two curves is twice the least error. Each step in γ doubles the horizon, and "
        "each step in n multiplies the samples by 8.",
        _laws,
        {"γ": [0.8, 0.9, 0.95], "n": [100, 800, 6400]},
        same_axes=False,
    ),
    takeaway=r"Until $n$ reaches order $h^3/\varepsilon^2$, the two MDPs produce much the same data. The "
    "argument never looks inside the algorithm, so it covers all of them.",
    exercise=Exercise(
        "A coin has bias 0.4 or 0.6, equally likely. After three tosses, how often is the best guess wrong?",
        lambda: two_point_error(3, 0.4, 0.6),
        r"Follow the majority. It misleads with probability $0.4^3 + 3 \cdot 0.4^2 \cdot 0.6$.",
    ),
)
