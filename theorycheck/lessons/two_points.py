"""Lower bounds: two MDPs that cannot be told apart."""

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.rates import Plot, Series
from theorycheck.instances.floors import binomial, two_point_error
from theorycheck.instances.generative import ValueEstimation
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question, Scene
from theorycheck.lessons.terms import Step, defined, exp, given, largest, log, proof, smaller, total
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array


def _whole_law(n: int, p: float) -> Array:
    """Bin(n, p) at every count. `binomial` drops the far tails, where alone two distant coins overlap."""
    k = np.arange(n)
    return np.exp(n * np.log(1 - p) + np.append(0.0, np.cumsum(np.log((n - k) * p / ((k + 1) * (1 - p))))))


def le_cam(n: int, p: float, q: float, cut: float, told: float = 0) -> list[Line]:
    says_q = np.where(np.arange(n + 1) > cut * n, 1 - told, 0)
    f_p = given("f_p", _whole_law(n, p), "the chance of $k$ stays in world $p$", "k")
    f_q = given("f_q", _whole_law(n, q), "the chance of $k$ stays in world $q$", "k")
    g_p = given("g_p", says_q, "the chance of guessing $q$ after $k$ stays, in world $p$", "k")
    g_q = given("g_q", says_q + told, "the chance of guessing $q$ after $k$ stays, in world $q$", "k")
    samples = given("n", n, "the number of samples")
    one, two = given("p", p, "one chance of staying"), given("q", q, "the other chance of staying")
    divergence = one * log(one / two) + (1 - one) * log((1 - one) / (1 - two))
    D = defined("D", divergence, "the Kullback–Leibler divergence of one sample")
    wrong = defined("e", total("k", f_p * g_p + f_q * (1 - g_q)) / 2, "the chance that the guess is wrong")
    return proof(
        wrong,
        Step(
            ">=",
            total("k", smaller(f_p, f_q)) / 2,
            "The rule sees only $k$, so $g_p = g_q$: whatever it guesses is wrong in one of the two worlds.",
            "On the same data the rule guesses differently in the two worlds: {}.",
            largest("k", g_q - g_p),
        ),
        Step(
            ">=",
            exp(-(samples * D)) / 4,
            "The Bretagnolle–Huber inequality. Divergence adds up over independent samples.",
        ),
        Step(
            ">=",
            exp(-(samples * (two - one) ** 2 / (two * (1 - two)))) / 4,
            r"Use $\log x \le x - 1$ in $D$. With $1 - q$ of order $1/h$ and $q - p$ of order "
            r"$\varepsilon/h^2$, the exponent is of order $n\varepsilon^2/h^3$.",
        ),
    )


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
    series = [law("world p", *binomial(n, p)), law("world q, worth ½ more", *binomial(n, q))]
    plot = Plot("What the learner sees", "falls among the n samples", "probability", series, False, False)
    return plot, f"The best rule errs with probability {two_point_error(n, p, q):.2g}."


def _world(stay: float) -> MDP:
    """One of the two models, rounded for its picture."""
    return MDP(np.round([[[stay, 1 - stay]], [[0.0, 1.0]]], 4), [[1], [0]], 0.9)


_BIASES = spaces.reals(0.02, 0.98)

LESSON = Lesson(
    name="two-points",
    title="Lower bounds: two MDPs that cannot be told apart",
    claims=["generative.minimax-lower", "generative.td-lower", "offline.minimax-lower", "robust.tv-lower"],
    scene=Scene(
        "State 0 pays 1 until it falls to state 1, which pays nothing. Two worlds differ only in the chance "
        "of staying: it is $p$ in one and $q$ in the other.",
        {f"world {name}": _world(stay) for name, stay in zip("pq", _stays(0.9), strict=True)},
        r"Each later reward is discounted by a further factor $\gamma$, so about $h = 1/(1-\gamma)$ steps "
        r"matter. In world $p$, state 0 is worth $V = 1/(1-\gamma p)$. A learner sees $n$ samples of the "
        r"next state, like tosses of a coin, and must find $V$ to within $\varepsilon$.",
    ),
    idea=r"To show that no algorithm can succeed, build two MDPs with different answers and nearly the same "
    r"data. Raising $p$ by order $\varepsilon/h^2$ raises $V$ by $2\varepsilon$. Whoever knows $V$ to within "
    r"$\varepsilon$ can tell the two coins apart.",
    predict=Question(
        "Two coins differ in bias by a fixed small amount. Where are they easier to tell apart?",
        {
            "Near bias ½": "A fair coin is the noisiest: its variance $p(1-p)$ is largest there, and hides "
            "the difference best.",
            "Near bias 1": "A coin that nearly always stays has a variance of only about $1/h$. That is why "
            "the bound is $h^3$, and not $h^4$.",
            "It makes no difference": "The signal is the same, but the noise is not: one toss has the "
            "variance $p(1-p)$, which vanishes as $p$ nears 1.",
        },
        1,
    ),
    chains=[
        Chain(
            name="two-points",
            title="Every rule is often wrong",
            setting=r"The two worlds are equally likely, and their values differ by $2\varepsilon = 1/2$. "
            "The rule sees $k$ stays in $n$ samples, and guesses the world whose chance is nearer to $k/n$.",
            function=le_cam,
            spaces={"n": spaces.integers(1, 300), "p": _BIASES, "q": _BIASES, "cut": spaces.reals(0, 1)},
            example=_midway,
            drops=[
                Drop(
                    "data-only",
                    "Half of the time the rule is now told the answer.",
                    {"told": 0.5},
                    "the rule sees only the data",
                )
            ],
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
