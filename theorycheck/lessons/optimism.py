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
from theorycheck.lessons.common import RIVER
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.validation import Array


def induction(
    mdp: FiniteHorizonMDP, P_hat: Array, bonus: Array, scale: float = 1, seen: float = 1
) -> list[Line]:
    P, r, best = mdp.P[0], mdp.r[0], solve(mdp)
    b = scale * np.maximum(bonus, abs((P_hat - P) @ best.V[1:].T).max(axis=2))
    plan = ucb_vi_backup(FiniteHorizonMDP(P, seen * r, mdp.H), P_hat, b)
    # The induction runs backwards, so a failure starts at the latest step that has one.
    t = max((t for t in range(mdp.H) if (plan.Q[t] < best.Q[t]).any()), default=0)
    hoped, true = plan.V[t + 1], best.V[t + 1]
    return [
        Line("", r"(\hat Q_t - Q^*_t)(s,a)", plan.Q[t] - best.Q[t]),
        Line(
            "==",
            r"\hat r + b + \hat P \hat V_{t+1} - r - P V^*_{t+1}",
            seen * r + b + P_hat @ hoped - r - P @ true,
            "The two backups.",
        ),
        Line(
            ">=",
            r"b + \hat P \hat V_{t+1} - P V^*_{t+1}",
            b + P_hat @ hoped - P @ true,
            "Rewards are seen without noise.",
        ),
        Line(
            ">=",
            r"b + (\hat P - P) V^*_{t+1}",
            b + (P_hat - P) @ true,
            r"By induction $\hat V_{t+1} \ge V^*_{t+1}$. The function left does not depend on the data.",
        ),
        Line(">=", "b - b = 0", 0 * b, "The bonus covers the model's error on that one function."),
    ]


def _episodic(mdp: MDP) -> FiniteHorizonMDP:
    return FiniteHorizonMDP(mdp.P, mdp.r, 5)


def _estimated(mdp: MDP) -> dict[str, Any]:
    counts = sample_counts(mdp, samples=50)[0]
    return {"mdp": _episodic(mdp), "P_hat": counts / 50, "bonus": ucb_vi_bonus(counts.sum(axis=2), 5, 0.1)}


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
    says = f"Optimism held throughout in {np.sum(run.margin > -1e-9)} of 40 runs. The mean regret is "
    plot = Plot("UCB-VI on the river, H = 5", "episode", "estimated value of the start", series, log_y=False)
    return plot, f"{says}{run.regret.sum(axis=1).mean():.0f}."


LESSON = Lesson(
    name="optimism",
    title="Optimism by induction",
    claims=["online.optimism", "online.ucbvi-optimism", "online.bonus-lemma", "online.greedy-optimism"],
    idea=r"UCB-VI plans in its estimated model, with a bonus $b$ added to each reward. If $b$ covers the "
    r"model's error, then $\hat V_t \ge V^*_t$ everywhere. Both are 0 at $t = H$, and each backup passes the "
    "inequality one step back.",
    predict=Question(
        r"For which functions $V$ must the bonus cover the error $(\hat P - P)V$?",
        [r"Every $V$ between 0 and $H$", r"The learner's own $\hat V_t$", r"Only the true $V^*_t$"],
        2,
        r"Step 3 swaps $\hat V$ for $V^*$ before the error is measured. That matters: $V^*$ is fixed, so "
        "Hoeffding's inequality applies to it.",
    ),
    chains=[
        Chain(
            name="optimism",
            title="One step of the induction",
            setting=r"$H = 5$, each pair has $N = 50$ samples, and $b = H\sqrt{0.1/N}$, raised where it "
            "would not cover the error. The step shown is the first at which the induction fails, or else $t "
            "= 0$.",
            function=induction,
            spaces={
                "mdp": spaces.finite_horizon_mdps(states=(1, 4), stationary=True),
                "P_hat": spaces.kernels(),
                "bonus": spaces.rewards(),
            },
            example=_estimated,
            model=RIVER,
            drops=[
                Drop("bonus", "There is no bonus.", {"scale": 0}),
                Drop(
                    "noiseless-rewards",
                    "Noise has left each estimated reward at half its mean.",
                    {"seen": 0.5},
                ),
            ],
            cases=400,
        )
    ],
    figure=Figure(
        "Too small a bonus loses optimism, and too large a one is slow to come down.",
        _estimates,
        {"α": [0, 0.001, 0.01, 0.03, 0.1, 0.3, 1]},
    ),
    takeaway=r"Optimism replaces the unknown $V^*$ by the known $\hat V$ in the regret. What remains, "
    r"$\hat V - V^\pi$, is bounded by bonuses and errors along the learner's own path, and visiting shrinks "
    "them.",
    exercise=Exercise(
        r"With $H = 10$ and $\alpha = 2$, what is the bonus $H\sqrt{\alpha/N}$ after 800 visits?",
        lambda: ucb_vi_bonus([[800]], 10, 2).item(),
        r"It is $10\sqrt{1/400}$. Ten such bonuses are still half of the largest possible value.",
    ),
)
