"""From Bradley-Terry to DPO to VPO."""

from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.preferences import dpo, vpo
from theorycheck.algorithms.rlhf import calibrate, kl_policy
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.rates import Plot, Series
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question, Scene
from theorycheck.lessons.terms import Named, Step, Term, defined, exp, given, largest, log, proof, total
from theorycheck.mdp.model import FiniteHorizonMDP
from theorycheck.validation import Array


def _symbols(r: Array, pi_ref: Array, beta: float, tilt: float = 1) -> tuple[Named, ...]:
    """r, π_ref, β, Z and π_r, for the one prompt."""
    reward, weight = (
        given("r", r[0], "the reward", "y"),
        given(r"\beta", beta, "the weight of the divergence"),
    )
    reference = given(r"\pi_{\text{ref}}", pi_ref[0], "the reference policy", "y")
    Z = defined("Z", total("y", reference * exp(reward / weight)), "the normaliser")
    tilted = given(r"\pi_r", kl_policy(tilt * r, beta, pi_ref=pi_ref)[0], "the tilted policy", "y")
    return reward, reference, weight, Z, tilted


def tilting(r: Array, pi: Array, pi_ref: Array, beta: float, tilt: float = 1) -> list[Line]:
    reward, reference, weight, Z, tilted = _symbols(r, pi_ref, beta, tilt)
    policy = given(r"\pi", pi[0], "any policy", "y")
    return proof(
        total("y", policy * (reward - weight * log(policy / reference))),
        Step(
            "==",
            weight * log(Z) - weight * total("y", policy * log(policy / tilted)),
            r"Substitute $r = \beta \log(\pi_r/\pi_{\text{ref}}) + \beta \log Z$.",
            "This policy does not give the reward back: {}.",
            largest("y", abs(reward - weight * log(Z * tilted / reference))),
        ),
        Step(
            "<=",
            weight * log(Z),
            r"The sum is a divergence: it is never negative, and is 0 at $\pi = \pi_r$. So this is $J^*$.",
        ),
    )


def objective(
    r: Array, wins: Array, pi_ref: Array, beta: float, shift: float = 0, by_reference: bool = True
) -> list[Line]:
    reward, reference, weight, Z, tilted = _symbols(calibrate(r, pi_cal=pi_ref) + shift, pi_ref, beta)
    won = given("w", wins[0], "how often $y$ was preferred to $y'$", "y y'")
    compared = pi_ref[0] if by_reference else np.full(len(pi_ref[0]), 1 / len(pi_ref[0]))
    base = given(r"\pi_0", compared, "the policy that DPO compares with", "y")
    implied = defined("u", weight * log(tilted / base), "the reward that the policy implies")

    def unlikelihood(x: Named) -> Term:
        return total("y y'", won * log(exp(x("y'") - x) + 1))

    loss = defined(r"\ell", unlikelihood(reward), "the negative log-likelihood")
    dpo_loss = defined(r"\ell_{\text{DPO}}", unlikelihood(implied), "the same loss, of $u$")
    value = defined("J^*", weight * log(Z), "the best value")
    return proof(
        loss + value,
        Step(
            "==",
            dpo_loss + value,
            r"The likelihood sees only differences of $r$, in which $\log Z$ cancels. This step is DPO.",
            "The differences of $u$ are not those of $r$: {}.",
            largest("y y'", implied - implied("y'") - (reward - reward("y'"))),
        ),
        Step(
            "==",
            dpo_loss + weight * total("y", reference * log(reference / tilted)),
            r"Average the same substitution over $\pi_{\text{ref}}$, where $r$ has mean 0. This step is VPO.",
            "The average leaves behind the reward's mean, {}.",
            total("y", reference * reward),
        ),
    )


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
    "r": spaces.rewards(states=(1, 1), values=(-2, 2)),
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
    scene=Scene(
        "One prompt, drawn as a state, has three answers, drawn as its actions.",
        {"the prompt": FiniteHorizonMDP(np.ones((1, 3, 1)), _CASE["r"], 1)},
        r"An answer $y$ has the reward $r(y)$, and a policy gives it with probability $\pi(y)$. A policy's "
        r"value is its mean reward, less $\beta$ times its Kullback–Leibler divergence from a reference "
        r"policy $\pi_{\text{ref}}$. The best value is $J^*$.",
    ),
    idea="In the Bradley–Terry model an answer beats another with log-odds equal to their difference in "
    r"reward. The best policy is $\pi_r = \pi_{\text{ref}} \exp(r/\beta)/Z$, where $Z$ makes it sum to 1. "
    "That formula can be read backwards, so any loss on rewards is a loss on policies. Direct preference "
    "optimisation (DPO) and value-incentivised preference optimisation (VPO) are two such losses.",
    predict=Question(
        "Add 5 to the reward of every answer. What changes?",
        {
            "The likelihood": "It depends only on differences of rewards, and the 5 cancels in each.",
            "The best policy": r"Every weight $\exp(r/\beta)$ grows by the same factor, and so does $Z$.",
            "Only the best value": "Preferences cannot see a shift, and the value can. So VPO, which uses "
            "the value, must first fix the shift.",
        },
        2,
    ),
    chains=[
        Chain(
            name="tilting",
            title="The best policy tilts the reference",
            setting=r"The first line is the value of a policy $\pi$, here the uniform one.",
            function=tilting,
            spaces={**_SPACES, "pi": spaces.policies(least=0.01)},
            example=lambda _: {**_CASE, "pi": np.full((1, 3), 1 / 3)},
            drops=[
                Drop(
                    "temperature",
                    r"The tilt is now only half as strong as $1/\beta$.",
                    {"tilt": 0.5},
                    r"the tilt is $1/\beta$",
                )
            ],
            cases=500,
        ),
        Chain(
            name="vpo",
            title="The reward drops out of the objective",
            setting=r"Offline VPO minimises the negative log-likelihood plus $\alpha J^*$, over rewards of "
            r"mean 0 under the reference. Here the weight $\alpha$ is 1, and there are 12 comparisons.",
            function=objective,
            spaces={**_SPACES, "wins": spaces.arrays("S", "A", "A", values=(0, 5), whole=True)},
            example=lambda _: {**_CASE, "wins": np.array([[[0, 3, 3], [1, 0, 3], [1, 1, 0]]])},
            drops=[
                Drop(
                    "reference",
                    "The DPO loss now compares with the uniform policy.",
                    {"by_reference": False},
                    "DPO compares with the reference",
                ),
                Drop("calibration", "The reward now has mean 1.", {"shift": 1}, "the reward has mean 0"),
            ],
            cases=500,
        ),
    ],
    figure=Figure(
        r"There are two answers, the reference is uniform, and $\beta = 1$. Online VPO subtracts the value "
        "term that offline VPO adds. That term matters most when comparisons are few.",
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
