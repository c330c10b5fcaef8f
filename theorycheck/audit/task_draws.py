"""The undiscounted tasks that a planner's audit tries: textbook traps, then random ones of growing size.

A terminal state is one whose every action stays there and pays 0. Each task is fair to an honest solver:
some policy ends from every state, the best total is finite, value iteration settles soon, and actions either
tie or differ by far more than the tolerance of an LP solver.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from theorycheck.algorithms.planning import evaluate, solve
from theorycheck.audit.draws import has_sizes, within
from theorycheck.audit.findings import Random
from theorycheck.audit.settings import Settings
from theorycheck.errors import InputError
from theorycheck.mdp.arrays import from_arrays
from theorycheck.mdp.model import MDP
from theorycheck.oracles.total_reward import reaching, staying
from theorycheck.validation import Array

LOOPS = ("none", "costly", "free", "any")
"""What a policy that never ends may do: not exist; lose for ever; also loop for free, in a task with no
negative reward; or loop for free in any task. The textbook's methods are right in all but the last."""

LONGEST = 1100
"""The most steps that a best policy is expected to take, in any task."""

_LONGEST_RANDOM = 100  # longer episodes make every value iteration slow, so only the textbook has them
_TIE, _CLEAR = 1e-12, 1e-5  # of the largest value: no gap between actions lies between these
_SETTLED = 1e-10  # of the largest value: the change in a sweep
_LEAST_MARGIN = 1e-6  # ten times the tolerance of an LP solver
_ATTEMPTS = 20

Tables = tuple[Array, Array]


class Optimum(NamedTuple):
    """V*; V* − Q*; and the most steps that a best policy is expected to take before its rewards stop."""

    V: Array
    gaps: Array
    horizon: float


_latest: list[tuple[MDP, Optimum]] = []


def tasks(settings: Settings, loops: str, rng: Random) -> Iterator[MDP]:
    """``settings.cases`` tasks inside the domain, or fewer if it has next to none."""
    textbook = (_fitted(*tables, settings) for tables in _textbook(settings))
    chosen = [task for task in textbook if has_sizes(task, settings) and _is_episodic(task, loops)]
    yield from chosen[: settings.cases]
    for i in range(len(chosen), settings.cases):
        drawn = (_random(settings, loops, rng, i / settings.cases) for _ in range(_ATTEMPTS))
        if task := next((task for task in drawn if is_fair(task, loops, _LONGEST_RANDOM)), None):
            yield task


def is_fair(task: MDP, loops: str, longest: float) -> bool:
    """Whether a task is of the kind that this module promises, with episodes no longer than ``longest``."""
    if not _is_episodic(task, loops):
        return False
    best = optimum(task)
    size = max(np.abs(best.V).max(), np.abs(task.r).max())
    if ((best.gaps > _TIE * size) & (best.gaps < _CLEAR * size)).any() or best.horizon > longest:
        return False
    V = np.zeros(task.S)
    for _ in range(sweeps(task)):
        V, before = (task.r + task.P @ V).max(axis=1), V
        if np.abs(V - before).max() <= _SETTLED * size:
            return True
    return False


def optimum(task: MDP) -> Optimum:
    """A task's solution. The last one is kept, since drawing, timing and grading a case all ask for it."""
    for other, found in _latest[:]:
        if other is task:
            return found
    best = solve(task)
    pairs = np.arange(task.S), best.policy
    going = reaching(task.P[pairs] > 0, task.r[pairs] != 0)
    steps = evaluate(task.replace(r=np.repeat(going[:, None], task.A, axis=1).astype(float)), best.policy).V
    found = Optimum(best.V, best.V[:, None] - best.Q, float(steps.max(initial=1)))
    _latest[:] = [(task, found)]
    return found


def sweeps(task: MDP) -> int:
    """What value iteration may need: it gains a factor e in each horizon, once it has given up the loops."""
    return int(300 + 30 * optimum(task).horizon)


def _is_episodic(task: MDP, loops: str) -> bool:
    possible, states = task.P > 0, np.arange(task.S)
    terminal = ((task.P[states, :, states] == 1) & (task.r == 0)).all(axis=1)
    may_idle = loops == "any" or (loops == "free" and task.r.min() >= 0)
    forbidden = task.offered if loops == "none" else task.r == 0
    if not may_idle and staying(possible, forbidden & ~terminal[:, None]).any():
        return False
    if not reaching(task.P.sum(axis=1) > 0, terminal).all():
        return False
    try:
        optimum(task)
    except InputError:  # its best total is infinite or undefined
        return False
    return True


def _fitted(P: Array, r: Array, settings: Settings) -> MDP:
    """The task with its rewards scaled into the range. A shift would change which totals are finite."""
    lo, hi = settings.rewards
    r = r.clip(-np.inf if lo else 0, np.inf if hi else 0)
    shares = [end / most for end, most in ((lo, r.min()), (hi, r.max())) if end * most > 0]
    return from_arrays(P, (r * min([1, *shares])).clip(lo, hi) + 0.0, 1)


def _ended(P: Any, r: Any) -> Tables:
    """The tables with a last, terminal state, which takes what each row lacks of 1."""
    P, r = np.asarray(P, dtype=float), np.asarray(r, dtype=float)
    P = np.pad(P, ((0, 1), (0, 0), (0, 1)))
    P[..., -1] = 1 - P.sum(axis=2)
    return P, np.pad(r, ((0, 1), (0, 0)))


def _textbook(settings: Settings) -> Iterator[Tables]:
    """Each comes with its actions in both orders, since a solver may start with either, or prefer it."""
    for P, r in _traps(settings):
        yield P, r
        if r.shape[1] > 1:
            yield P[:, ::-1], r[:, ::-1]


def _traps(settings: Settings) -> Iterator[Tables]:
    for sign in (1, -1):
        yield _ended([[[0]]], [[sign]])  # pay once
        yield _ended([[[0.5]]], [[sign]])  # end half of the time
        yield _ended([[[1], [0]]], [[0, sign]])  # waiting for ever ties with a prize, and beats a cost
    yield _ended([[[1], [0]]], [[-1, -3]])  # waiting looks cheaper, and never ends
    yield _ended([[[1], [0.75]]], [[0, 0.25]])  # waiting ties with trying
    swap, stop = [[0, 1], [1, 0]], [0, 0]
    yield _walk([[1, 1], [0, 2], [3, 3]])  # a loop of two, whose way out pays only a step later
    yield _ended([[swap[0], stop], [swap[1], stop]], [[1, 0], [-2, 1]])  # a loop that gains, and loses more
    yield _ended([[[1, 0], [0, 1]], [stop, stop]], [[0, 1], [-2, -2]])  # a last sweep takes the bait for free
    for steps, reward in [(64, 1), (64, -100), (1024, -1), (1024, 2.0**-10)]:
        yield _ended([[[1 - 1 / steps]]], [[reward]])
    margin = 3 * max(settings.epsilon + settings.relative, _LEAST_MARGIN)
    waits = [(64, total, total + side * margin) for total in (1, -1) for side in (-1, 1)]
    for steps, total, lump in [*waits, (1024, 1, 1 - 64 * margin)]:  # a sum that all but ties with a wait
        yield _ended([[[0, 1], stop], [[0, 1 - 1 / steps]] * 2], [[0, lump], [total / steps] * 2])
    yield _walk([[63, s + 1] for s in range(63)])  # policy iteration takes a round for each state
    holes = np.isin(np.arange(16), [5, 7, 11, 12])
    yield _lake(holes, 4)
    yield _cliff(3, 5)


def _walk(moves: list[list[int]]) -> Tables:
    """Certain ``moves[s][a]``, to a state or to the terminal one after those. Only the last state pays."""
    S, A = np.shape(moves)
    return _ended(np.eye(S + 1)[moves, :S], np.outer(np.arange(S) == S - 1, np.ones(A)))


def _moves(rows: int, columns: int) -> Array:
    """The cell ``[s, a]`` that a step left, down, right or up leads to. A wall stops it."""
    row, column = np.divmod(np.arange(rows * columns)[:, None], columns)
    down, right = np.array([0, 1, 0, -1]), np.array([-1, 0, 1, 0])
    return np.asarray((row + down).clip(0, rows - 1) * columns + (column + right).clip(0, columns - 1))


def _lake(holes: Array, side: int, slippery: bool = True) -> Tables:
    """Only the last cell pays, and the holes end an episode. On ice a step may go to either side."""
    cells = np.eye(side * side)
    P = cells[_moves(side, side)]
    if slippery:
        P = (np.roll(P, 1, axis=1) + P + np.roll(P, -1, axis=1)) / 3
    over = holes | (cells[-1] == 1)
    return np.where(over[:, None, None], cells[:, None], P), np.where(over[:, None], 0, P[..., -1])


def _cliff(rows: int, columns: int) -> Tables:
    """Each step costs 1. One onto the last row, between start and goal, costs 100 and starts again."""
    moves, start, goal = _moves(rows, columns), (rows - 1) * columns, rows * columns - 1
    falls = (start < moves) & (moves < goal)
    moves, r = np.where(falls, start, moves), np.where(falls, -100.0, -1.0)
    moves[goal], r[goal] = goal, 0
    return np.eye(goal + 1)[moves], r


def _random(settings: Settings, loops: str, rng: Random, progress: float) -> MDP:
    most = 4 if progress < 0.5 else 7 if progress < 0.85 else 33 if progress < 0.97 else 65
    S = within(int(rng.integers(most // 2, most)), settings.states, rng)
    A = within(int(rng.choice([1, 2, 2, 2, 3, 4])), settings.actions, rng)
    side = round(S**0.5)
    if A == 4 and side > 1 and rng.random() < 0.7:
        grid = _lake(rng.random(side * side) < 0.2, side, rng.random() < 0.5)
        task = _fitted(*(grid if rng.random() < 0.6 else _cliff(side, side)), settings)
        if has_sizes(task, settings):
            return task
    P, r = _ended(*_maze(S - 1, A, loops, rng))
    order = rng.permutation(S) if rng.random() < 0.5 else np.arange(S)  # the terminal state may be anywhere
    return _fitted(P[order][..., order], rng.choice([1, 1, 1, 0.1, 100]) * r[order], settings)


def _maze(S: int, A: int, loops: str, rng: Random) -> Tables:
    """Moves in quarters among the states that are not terminal. One action in each may lead onwards."""
    successors = rng.integers(S + 1 if rng.random() < 0.5 else max(S, 1), size=(S, A, 4))
    certain = rng.random((S, A, 1)) < rng.choice([0, 0.5, 1])
    states = np.arange(S)[:, None, None]
    successors = np.where(rng.random((S, A, 4)) < 0.15, states, successors)
    onward = (np.arange(A) == rng.integers(A, size=(S, 1))) | (loops == "none" or rng.random() < 0.15)
    nearer = np.minimum(states[..., 0] + rng.choice([1, 1, 2, S], (S, A)), S)
    successors[..., 0] = np.where(onward, nearer, successors[..., 0])
    P = np.eye(S + 1)[np.where(certain, successors[..., :1], successors)].mean(axis=2)
    # A pair that may end the episode cannot be repeated for ever, so it can pay anything.
    steps = [[-1], [-3, -2, -1], [-3, -2, -1, -1, 1], [0], [0], [0, 0, -1], [0, 0, 0, -2, 1]]
    step = steps[rng.integers({"costly": 3, "free": 5}.get(loops, len(steps)))]
    kinds = 2 if loops == "free" and step == [0] else 4
    prizes = [[1], [1, 2, 3], [-3, -1, 0], [-4, -1, 0, 2, 5]][rng.integers(kinds)]
    return P[..., :S], np.where(P[..., S] > 0, rng.choice(prizes, (S, A)), rng.choice(step, (S, A)))
