"""The lecture's chain: why random play fails and a bonus succeeds."""

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.online import ucb_vi
from theorycheck.algorithms.planning import evaluate
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.rates import Plot, Series
from theorycheck.instances.episodic import LectureChain
from theorycheck.lessons.lesson import Exercise, Figure, Lesson, Question, Scene
from theorycheck.lessons.terms import Step, defined, given, largest, proof, series, sqrt, total
from theorycheck.validation import Array


def random_play(H: int, A: int, K: int, hint: float = 0) -> list[Line]:
    length, actions = given("H", H, "the number of states"), given("A", A, "the number of actions")
    episodes = given("K", K, "the number of episodes")
    p = given("p", _success(H, A, hint), "the chance that one episode is paid")
    some = defined("q", 1 - (1 - p) ** episodes, "the chance that some episode is paid")
    blind = 1 / actions ** (length - 1)
    return proof(
        some,
        Step("<=", episodes * p, "The union bound: chances add up, at most."),
        Step(
            "==",
            episodes / actions ** (length - 1),
            "It must guess the right action $H - 1$ times in a row.",
            "The player does better than guessing: {}, where guessing gives {}.",
            p,
            blind,
        ),
    )


def pigeonhole(visits: Array, power: float = 0.5) -> list[Line]:
    N, c = (
        given("N", visits, "the visits to each pair", "s a"),
        given("c", power, "the bonus's rate of decay"),
    )
    pairs = given("M", visits.size, "the number of pairs")
    collected = defined("B", series(N, lambda n: 1 / n**c), "the bonuses that a pair collects")
    return proof(
        total("s a", collected),
        Step(
            "<=",
            total("s a", 2 * sqrt(N)),
            "With $c = 1/2$, each sum is at most an integral.",
            "With {}, the most visited pair collects {}, and the integral allows it {}.",
            c,
            largest("s a", collected),
            2 * sqrt(largest("s a", N)),
        ),
        Step(
            "<=",
            2 * sqrt(pairs * total("s a", N)),
            "Cauchy–Schwarz: the $KH$ visits collect most when they are spread evenly.",
        ),
    )


def _success(H: int, A: int, hint: float = 0) -> float:
    policy = np.full((H, A), (1 - hint) / A) + np.where(np.arange(A) == 1, hint, 0)
    return evaluate(LectureChain(H, A).mdp(), policy).V[0, 0]


def _visits(_: None) -> dict[str, Array]:
    return {"visits": ucb_vi(LectureChain(6, 3).mdp(), episodes=200, alpha=0.01).counts[0].sum(axis=-1)}


def _regrets(H: int, alpha: float) -> tuple[Plot, str]:
    run, k = ucb_vi(LectureChain(H, 3).mdp(), episodes=1000, trials=8, alpha=alpha), np.arange(0, 1001, 20)
    regret, chance = np.append(0, run.regret.mean(axis=0).cumsum()), _success(H, 3)
    curves = [
        Series("UCB-VI, 8 runs", k, regret[k], style="line"),
        Series("random play, exact", k, k * (1 - chance), style="bound"),
    ]
    says = (
        f"Of 1,000 episodes, UCB-VI goes unpaid in {curves[0].y[-1]:.0f} on average, and random play in "
        f"{curves[1].y[-1]:,.1f}. Random play is paid once in {1 / chance:,.0f} episodes."
    )
    plot = Plot("The chain, with three actions", "episode", "episodes without reward", curves, False, False)
    return plot, says


LESSON = Lesson(
    name="exploration",
    title="Why random play fails and a bonus succeeds",
    claims=["online.chain-no-reward", "online.chain-visit", "online.chain-convergence"],
    scene=Scene(
        "In a chain of states, action 1 moves on, the others move back, and only the far end pays.",
        {"a short chain": LectureChain(4, 3).mdp()},
        "A chain has $H$ states and $A$ actions. Each of $K$ episodes starts in state 0 and lasts $H$ steps. "
        "$N(s,a)$ counts the times that action $a$ has been tried in state $s$.",
    ),
    idea=r"Random play has to be lucky $H - 1$ times running. The learner UCB-VI pays itself a bonus "
    r"$H\sqrt{\alpha/N(s,a)}$ for rarely tried pairs, where $\alpha$ is a constant of its choice. It then "
    "plans a route to them through what it already knows.",
    predict=Question(
        "With three actions, the chain grows from 5 states to 10. How much longer does random play wait for "
        "its first reward?",
        {
            "About twice as long": "The way is twice as long, but one wrong step spoils an episode. So each "
            "new state multiplies the wait, and does not add to it.",
            "About 15 times": r"That is $3 \cdot 5$. The five new guesses must all be right, so their "
            "factors of 3 multiply.",
            "About 240 times": "Five more lucky guesses cost a factor $3^5 = 243$.",
        },
        2,
    ),
    chains=[
        Chain(
            name="random-play",
            title="Random play almost never sees the reward",
            setting="The chain now has ten states, and the player takes each action with equal probability.",
            function=random_play,
            spaces={"H": spaces.integers(2, 9), "A": spaces.integers(2, 4), "K": spaces.integers(1, 1000)},
            example=lambda _: {"H": 10, "A": 3, "K": 1000},
            drops=[
                Drop(
                    "blind",
                    "The player is now told the right action half of the time.",
                    {"hint": 0.5},
                    "the player is blind",
                )
            ],
            cases=300,
        ),
        Chain(
            name="pigeonhole",
            title="The bonuses run out",
            setting=r"What UCB-VI loses is of the order of the bonuses that it collects. In units of "
            r"$H\sqrt{\alpha}$, the $n$-th visit to a pair collects $1/\sqrt{n}$. These are the counts after "
            "200 episodes on a chain of six states.",
            function=pigeonhole,
            spaces={"visits": spaces.arrays("S", "A", values=(0, 200), whole=True)},
            example=_visits,
            drops=[
                Drop(
                    "decay",
                    "The bonus now shrinks only as the fourth root of the count.",
                    {"power": 0.25},
                    "the bonus shrinks as the square root",
                )
            ],
            cases=400,
        ),
    ],
    figure=Figure(
        "A curve goes flat once every episode is paid. Even a small bonus finds the reward, and a large one "
        "goes on exploring long after that.",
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
