"""Optimism by induction, in the steps of the lecture's proof."""

from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.generative import sample_counts
from theorycheck.algorithms.online import ucb_vi
from theorycheck.algorithms.optimism import ucb_vi_backup, ucb_vi_bonus
from theorycheck.algorithms.planning import solve
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.rates import Plot, Series
from theorycheck.lessons.common import RIVER, episodic, kernel, reward
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question
from theorycheck.lessons.terms import Step, given, proof, total
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.validation import Array


def induction(
    mdp: FiniteHorizonMDP, P_hat: Array, bonus: Array, step: int, scale: float = 1, seen: float = 1
) -> list[Line]:
    P, r, best, t = kernel(mdp.P[0]), reward(mdp.r[0]), solve(mdp), min(step, mdp.H - 1)
    guess = given(r"\hat P", P_hat, "the estimate of $P$", "s a s'", law=True)
    r_hat = given(r"\hat r", seen * r.value, "the estimate of $r$", "s a")
    covering = np.maximum(bonus, abs((P_hat - P.value) @ best.V[1:].T).max(axis=2))
    b = given("b", scale * covering, "the bonus", "s a")
    plan = ucb_vi_backup(FiniteHorizonMDP(P.value, r_hat.value, mdp.H), P_hat, b.value)
    Q_hat = given(r"\hat Q_t", plan.Q[t], "the learner's values at step $t$", "s a")
    Q = given("Q^*_t", best.Q[t], "the optimal values at step $t$", "s a")
    hoped = given(r"\hat V_{t+1}", plan.V[t + 1], "the learner's values a step later", "s")("s'")
    true = given("V^*_{t+1}", best.V[t + 1], "the optimal values a step later", "s")("s'")
    ahead, error = total("s'", guess * hoped - P * true), total("s'", (guess - P) * true)
    return proof(
        Q_hat - Q,
        Step("==", r_hat - r + b + ahead, "Write out the two backups."),
        Step(
            ">=",
            b + ahead,
            "Rewards are seen without noise.",
            "The reward is underestimated: {}, but {}.",
            r_hat,
            r,
        ),
        Step(
            ">=",
            b + error,
            r"By induction $\hat V_{t+1} \ge V^*_{t+1}$. The function left does not depend on the data.",
            "Optimism had already failed a step later: {}.",
            total("s'", guess * (hoped - true)),
        ),
        Step(
            ">=",
            0,
            "The bonus covers the model's error on that one function.",
            "The model's error is {}, and {} does not cover it.",
            error,
            b,
        ),
    )


def _episodic(mdp: MDP) -> FiniteHorizonMDP:
    return FiniteHorizonMDP(mdp.P, mdp.r, 5)


def _estimated(mdp: MDP) -> dict[str, Any]:
    counts = sample_counts(mdp, samples=50)[0]
    bonus = ucb_vi_bonus(counts.sum(axis=2), 5, 0.1)
    return {"mdp": _episodic(mdp), "P_hat": counts / 50, "bonus": bonus, "step": 3}


def _estimates(alpha: float) -> tuple[Plot, str]:
    mdp, k = _episodic(RIVER), np.unique(np.geomspace(5, 500, 40).astype(int))
    run = ucb_vi(mdp, episodes=500, trials=40, alpha=alpha, cap=True, history=True)
    assert run.history is not None
    V, best = run.history.V[:, k - 1, 0, 0], solve(mdp).V[0, 0]
    series = [
        Series("median of 40 runs", k, np.median(V, axis=0), style="line"),
        Series("lowest run", k, V.min(axis=0), style="line"),
        Series("V*", k, np.full(len(k), best), style="bound"),
    ]
    says = (
        f"The lowest run falls to {V.min():.2f}, where V* is {best:.2f}. Counting every state and step, "
        f"optimism held in {np.sum(run.margin > -1e-9)} of 40 runs. The mean regret is "
        f"{run.regret.sum(axis=1).mean():.0f}."
    )
    plot = Plot("UCB-VI on the river, H = 5", "episode", "estimated value of the start", series, log_y=False)
    return plot, says


LESSON = Lesson(
    name="optimism",
    title="Optimism by induction",
    claims=[
        "online.optimism",
        "online.optimism-on-event",
        "online.ucbvi-optimism",
        "online.bonus-lemma",
        "online.greedy-optimism",
    ],
    proves=["online.optimism-on-event"],
    scene=episodic(_episodic(RIVER)),
    idea=r"The learner UCB-VI plans in its estimate $\hat P$, with a bonus $b$ added to each reward. If $b$ "
    r"covers the model's error, then $\hat V_t \ge V^*_t$ everywhere. Both are 0 at $t = H$, and each backup "
    "passes the inequality one step back.",
    predict=Question(
        r"The model's error on a function $V$ is the difference between its means under $\hat P$ and $P$. "
        "For which $V$ must the bonus cover it?",
        {
            "Every $V$ between 0 and $H$": "That is enough, but it takes a bonus that grows with the number "
            "of states. The proof measures the error on one function alone.",
            r"The learner's own $\hat V_t$": r"$\hat V_t$ is made from the same samples as $\hat P$, so its "
            "error is hard to bound. The induction hypothesis lets the proof replace it first.",
            "Only the true $V^*_t$": r"Step 3 swaps $\hat V$ for $V^*$ before the error is measured. That "
            "matters: $V^*$ is fixed, so Hoeffding's inequality applies to it.",
        },
        2,
    ),
    chains=[
        Chain(
            name="optimism",
            title="One step of the induction",
            setting="Here $H = 5$ and $t = 3$, and each pair has $N = 50$ samples. The bonus is "
            r"$H\sqrt{\alpha/N}$ with the constant $\alpha = 0.1$, raised where it would not cover the "
            "error.",
            function=induction,
            spaces={
                "mdp": spaces.finite_horizon_mdps(states=(1, 4), stationary=True),
                "P_hat": spaces.kernels(),
                "bonus": spaces.rewards(),
                "step": spaces.integers(0, 4),
            },
            example=_estimated,
            model=RIVER,
            drops=[
                Drop("bonus", "There is now no bonus.", {"scale": 0}, "the bonus covers the error"),
                Drop(
                    "noiseless-rewards",
                    "Noise has left each estimated reward at half its mean.",
                    {"seen": 0.5},
                    "rewards have no noise",
                ),
            ],
            cases=400,
        )
    ],
    figure=Figure(
        r"The constant $\alpha$ sets the size of the bonus. Too small a one loses optimism, and too large a "
        "one is slow to come down. The regret is the reward lost against the best policy, over all episodes.",
        _estimates,
        {"α": [0, 0.001, 0.01, 0.03, 0.1, 0.3, 1]},
    ),
    takeaway=r"Optimism replaces the unknown $V^*$ by the known $\hat V$ in the regret. What remains, "
    r"$\hat V$ less what the learner earns, is bounded by bonuses and errors along its own path, and "
    "visiting shrinks them.",
    exercise=Exercise(
        r"With $H = 10$ and $\alpha = 2$, what is the bonus $H\sqrt{\alpha/N}$ after 800 visits?",
        lambda: ucb_vi_bonus([[800]], 10, 2).item(),
        r"It is $10\sqrt{1/400}$. Ten such bonuses are still half of the largest possible value.",
    ),
)
