"""The default model of the lessons, and the symbols that they share."""

from theorycheck.lessons.lesson import Scene
from theorycheck.lessons.terms import Named, defined, given
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.validation import Array

RIVER = MDP(
    P=[
        [[0.9, 0.1, 0.0], [0.4, 0.5, 0.1]],
        [[0.7, 0.3, 0.0], [0.2, 0.3, 0.5]],
        [[0.1, 0.6, 0.3], [0.1, 0.2, 0.7]],
    ],
    r=[[0.2, 0.0], [0.1, 0.0], [0.5, 1.0]],
    gamma=0.9,
)

_RIVER = (
    "A river has three states. Action 0 drifts down to a small reward, and action 1 swims up to a large one."
)
_MOVES = r"In state $s$, action $a$ pays $r(s,a)$ and leads to state $s'$ with probability $P(s' \mid s,a)$. "

DISCOUNTED = Scene(
    _RIVER,
    {"the river": RIVER},
    _MOVES + r"Each later reward is discounted by a further factor $\gamma$, so about $h = 1/(1-\gamma)$ "
    r"steps matter. A policy $\pi$ earns $V^\pi(s)$ from $s$, and $Q^\pi(s,a)$ if it first takes $a$. A star "
    "marks an optimal policy and its values, and a hat marks an estimate.",
)


def episodic(model: FiniteHorizonMDP) -> Scene:
    """The river, for a fixed number of steps."""
    return Scene(
        _RIVER,
        {"the river": model},
        _MOVES
        + r"An episode has the steps $t = 0, \ldots, H-1$. From state $s$ at step $t$, the best policy "
        r"earns $V^*_t(s)$, or $Q^*_t(s,a)$ if it first takes $a$. A hat marks an estimate.",
    )


def discount(mdp: MDP) -> tuple[Named, Named]:
    """γ and h."""
    gamma = given(r"\gamma", mdp.gamma, "the discount")
    return gamma, defined("h", 1 / (1 - gamma), "the horizon")


def kernel(P: Array) -> Named:
    return given("P", P, "the weight of each next state", "s a s'", law=True)


def reward(r: Array) -> Named:
    return given("r", r, "the reward", "s a")
