"""The simulation lemma, and why variance turns h⁴ into h³."""

from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.generative import sample_counts
from theorycheck.algorithms.planning import evaluate, solve
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.rates import Plot, Series
from theorycheck.instances.stochastic_approximation import RewardProcess
from theorycheck.lessons.common import DISCOUNTED, RIVER, discount
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question
from theorycheck.lessons.terms import Named, Step, defined, given, largest, least, proof, sqrt, total
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array


def _visits(stem: str, P: Array, gamma: float, meaning: str) -> Named:
    return given(stem, np.linalg.inv(np.eye(len(P)) - gamma * P), meaning, "s s'")


def _moves(mdp: MDP, policy: Array) -> Named:
    return given("P", mdp.P[np.arange(mdp.S), policy], "where the policy moves", "s s'", law=True)


def simulation(mdp: MDP, P_hat: Array, policy: Array, pay: float = 1) -> list[Line]:
    (gamma, h), P, r = discount(mdp), _moves(mdp, policy), pay * mdp.r
    guess = given(r"\hat P", P_hat[np.arange(mdp.S), policy], "the estimate of $P$", "s s'", law=True)
    V = given("V", evaluate(mdp.replace(r=r), policy).V, "the policy's value", "s")
    V_hat = given(r"\hat V", evaluate(MDP(P_hat, r, mdp.gamma), policy).V, "the value in the estimate", "s")
    G = _visits(r"\hat G", guess.value, mdp.gamma, "the discounted visits to $s'$ from $s$, in the estimate")
    error = defined("e", total("s'", (guess - P) * V("s'")), "the error of one step")
    moved = defined(r"\varepsilon", largest("s", total("s'", abs(guess - P))) / 2, "the most mass misplaced")
    spread = largest("s", V) - least("s", V)
    return proof(
        abs(V_hat - V),
        Step(
            "==",
            gamma * abs(total("s'", G * error("s'"))),
            "Subtract the two Bellman equations: one-step errors add up like rewards.",
        ),
        Step(
            "<=",
            gamma * h * largest("s", abs(error)),
            "Suppose the worst error is made at every visit. The visits total $h$: this is the first $h$.",
        ),
        Step(
            "<=",
            gamma * h * moved * spread,
            "Suppose the misplaced probability goes from the best state to the worst.",
        ),
        Step(
            "<=",
            gamma * h**2 * moved,
            "Values lie in $[0, h]$. This is the second $h$.",
            "The values spread further than the horizon: {}, but {}.",
            spread,
            h,
        ),
    )


def total_variance(mdp: MDP, policy: Array, own_values: bool = True) -> list[Line]:
    (gamma, h), P = discount(mdp), _moves(mdp, policy)
    values = evaluate(mdp, policy).V if own_values else mdp.h * (np.arange(mdp.S) % 2)
    V = given("V", values, "the values whose mean is estimated", "s")
    mean = defined("m", total("s'", P * V("s'")), "the mean of the next value")
    v = defined("v", gamma**2 * total("s'", P * (V("s'") - mean) ** 2), "the variance of one step")
    G = _visits("G", P.value, mdp.gamma, r"the visits to $s'$ from $s$, discounted by $\gamma$")
    G2 = _visits("G_2", P.value, mdp.gamma**2, r"the visits to $s'$ from $s$, discounted by $\gamma^2$")
    whole = largest("s", total("s'", G2 * v("s'")))
    return proof(
        total("s'", G * sqrt(v("s'"))) ** 2,
        Step("<=", h * total("s'", G * v("s'")), "Cauchy–Schwarz, as the visits total $h$."),
        Step(
            "<=",
            2 * h * whole,
            r"As matrices, $G = M G_2$, where $M \ge 0$ has rows that sum to $1 + \gamma \le 2$. So each sum "
            "under $G$ is at most twice the largest under $G_2$.",
        ),
        Step(
            "<=",
            h**3 / 2,
            "That sum is the variance of the whole return, which lies in $[0, h]$: it is at most $h^2/4$.",
            "The sum is too large to be the variance of a return: {}, but {}.",
            whole,
            h**2 / 4,
        ),
    )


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
    says = f"The exact error has slope {slope:.2f} over this range. At h = 80 it is {exact[-1]:.2g}."
    return Plot("A state that pays 1 until it falls", "h = 1/(1−γ)", "root mean squared error", series), says


def _loss() -> float:
    return 10 - evaluate(MDP([[[0.99, 0.01]], [[0.0, 1.0]]], [[1], [0]], 0.9), [0, 0]).V[0]


_POLICIES = spaces.policies(deterministic=True)

LESSON = Lesson(
    name="simulation",
    title="The simulation lemma, and what variance saves",
    claims=["generative.model-based-rate", "lemma.simulation", "lemma.total-variance"],
    scene=DISCOUNTED,
    idea=r"Estimate each row of $P$ from $N$ samples, and evaluate a policy in the estimate $\hat P$. Each "
    r"step errs by up to $h/\sqrt{N}$ and about $h$ steps matter, which suggests "
    "$N \\approx h^4$. But a trajectory cannot be that surprising at every step.",
    predict=Question(
        "The horizon $h$ doubles. On the hardest MDP, how many more samples keep the error the same?",
        {
            "4 times": "That pays for values twice as large, in one step. The errors of twice as many steps "
            "also add up, which costs another factor 2.",
            "8 times": "The sample size grows as $h^3$. The first proof gives $h^4$, and the second recovers "
            "one factor.",
            "16 times": "That charges every step the largest possible variance. But the steps' variances "
            "add up to that of one return, so they cannot all be large.",
        },
        1,
    ),
    chains=[
        Chain(
            name="simulation",
            title="The simulation lemma",
            setting=r"The policy is the optimal one, and $\hat P$ comes from 50 samples of each pair.",
            function=simulation,
            spaces={"mdp": spaces.mdps(gamma=(0, 0.99)), "P_hat": spaces.kernels(), "policy": _POLICIES},
            example=_estimated,
            model=RIVER,
            drops=[
                Drop(
                    "bounded-rewards",
                    "Rewards are now 20 times as large.",
                    {"pay": 20},
                    "rewards are at most 1",
                )
            ],
            cases=500,
        ),
        Chain(
            name="total-variance",
            title="The variances along a trajectory share one budget",
            setting=r"With $N$ samples, a step with variance $v$ errs by about $\sqrt{v/N}$. So the first "
            "line is about $N$ times the squared error of the optimal policy's value.",
            function=total_variance,
            spaces={"mdp": spaces.mdps(gamma=(0, 0.99)), "policy": _POLICIES},
            example=lambda mdp: {"mdp": mdp, "policy": solve(mdp).policy},
            model=RIVER,
            drops=[
                Drop(
                    "own-values",
                    "$V$ now alternates between 0 and $h$, as no policy's values do.",
                    {"own_values": False},
                    "$V$ is the policy's own value",
                )
            ],
            cases=500,
        ),
    ],
    figure=Figure(
        "A state pays 1 until it falls, after order $h$ steps. Its value is computed from an estimate of "
        "the chance of falling. The dashed lines are the leading terms of the two bounds, with slopes 2 and "
        "1.5.",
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
