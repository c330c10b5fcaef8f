"""The lecture's chain: why random play fails and a bonus succeeds."""

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.online import ucb_vi
from theorycheck.algorithms.planning import evaluate
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.rates import Plot, Series
from theorycheck.instances.episodic import LectureChain
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question
from theorycheck.validation import Array


def random_play(H: int, A: int, K: int, hint: float = 0) -> list[Line]:
    p = _success(H, A, hint)
    return [
        Line("", r"\Pr(\text{some episode is paid})", 1 - (1 - p) ** K),
        Line(
            "<=",
            r"K\,V^\pi(0)",
            K * p,
            "The union bound. An episode pays 1 or 0, so its value is a probability.",
        ),
        Line(
            "==", r"K / A^{H-1}", K / A ** (H - 1), "It must guess the right action $H - 1$ times in a row."
        ),
    ]


def pigeonhole(visits: Array, power: float = 0.5) -> list[Line]:
    collected = sum((np.arange(1, n + 1) ** -power).sum() for n in visits.ravel().tolist())
    return [
        Line("", r"\sum_{s,a} \sum_{n=1}^{N(s,a)} 1/\sqrt{n}", collected),
        Line(
            "<=",
            r"\sum_{s,a} 2\sqrt{N(s,a)}",
            2 * np.sqrt(visits).sum(),
            "Compare each sum with an integral.",
        ),
        Line(
            "<=",
            r"2\sqrt{SA \cdot KH}",
            2 * np.sqrt(visits.size * visits.sum()),
            "Cauchy–Schwarz: the $KH$ visits collect most when they are spread evenly.",
        ),
    ]


def _success(H: int, A: int, hint: float = 0) -> float:
    policy = np.full((H, A), (1 - hint) / A) + np.where(np.arange(A) == 1, hint, 0)
    return evaluate(LectureChain(H, A).mdp(), policy).V[0, 0]


def _visits(_: None) -> dict[str, Array]:
    return {"visits": ucb_vi(LectureChain(6, 3).mdp(), episodes=200, alpha=0.01).counts[0].sum(axis=-1)}


def _regrets(H: int, alpha: float) -> tuple[Plot, str]:
    run, k = ucb_vi(LectureChain(H, 3).mdp(), episodes=1000, trials=8, alpha=alpha), np.arange(0, 1001, 20)
    regret, chance = np.append(0, run.regret.mean(axis=0).cumsum()), _success(H, 3)
    series = [
        Series("UCB-VI, 8 runs", k, regret[k], style="line"),
        Series("random play, exact", k, k * (1 - chance), style="bound"),
    ]
    paid = np.maximum.accumulate(run.returns, axis=1).min(axis=0) > 0
    found = (
        f"is paid by episode {paid.argmax() + 1} in every run" if paid.any() else "is not paid in some runs"
    )
    plot = Plot("The chain, with three actions", "episode", "episodes without reward", series, False, False)
    return plot, f"UCB-VI {found}. Random play waits {1 / chance:,.0f} episodes on average."


LESSON = Lesson(
    name="exploration",
    title="Why random play fails and a bonus succeeds",
    claims=["online.chain-no-reward", "online.chain-visit", "online.chain-convergence"],
    idea=r"In a chain of $H$ states, one action moves right, the others move left, and only the far end "
    r"pays. Random play has to be lucky $H - 1$ times running. UCB-VI pays itself a bonus "
    r"$H\sqrt{\alpha/N(s,a)}$ for rarely tried pairs, and plans a route to them through what it already "
    "knows.",
    predict=Question(
        "With three actions, the chain grows from 5 states to 10. How much longer does random play wait for "
        "its first reward?",
        ["About twice as long", "About 15 times", "About 240 times"],
        2,
        "Five more lucky guesses cost a factor $3^5 = 243$.",
    ),
    chains=[
        Chain(
            name="random-play",
            title="Random play almost never sees the reward",
            setting="Here $H = 10$, $A = 3$, and there are $K = 1000$ episodes.",
            function=random_play,
            spaces={"H": spaces.integers(2, 9), "A": spaces.integers(2, 4), "K": spaces.integers(1, 1000)},
            example=lambda _: {"H": 10, "A": 3, "K": 1000},
            drops=[Drop("blind", "The player is told the right action half of the time.", {"hint": 0.5})],
            cases=300,
        ),
        Chain(
            name="pigeonhole",
            title="The bonuses run out",
            setting="Under optimism, regret is of the order of the bonuses collected. These are the "
            "counts of $K = 200$ episodes of UCB-VI, with $S = H = 6$ and $A = 3$.",
            function=pigeonhole,
            spaces={"visits": spaces.arrays("S", "A", values=(0, 200), whole=True)},
            example=_visits,
            drops=[Drop("decay", "The bonus shrinks only as the fourth root of the count.", {"power": 0.25})],
            cases=400,
        ),
    ],
    figure=Figure(
        "A larger bonus finds the reward no sooner here, and keeps exploring for longer.",
        _regrets,
        {"H": [4, 6, 8, 10], "α": [0.001, 0.01, 0.1, 1]},
    ),
    takeaway=r"Random play pays exponentially in $H$. The bonuses total order $\sqrt{K}$ over $K$ episodes, "
    "so the share of episodes spent exploring falls to zero.",
    exercise=Exercise(
        "With $H = 6$ and $A = 4$, how many episodes does random play need on average to be paid once?",
        lambda: 1 / _success(6, 4),
        "It needs five right guesses, since the last action does not matter: $4^5$.",
    ),
)
