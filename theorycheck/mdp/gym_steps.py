"""Playing a copy of an environment, to see whether ``step`` does what its transition table says."""

import contextlib
import copy
import inspect
import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from theorycheck.errors import InputError

Table = dict[Any, dict[Any, Any]]

_STEPS = (4000, 20_000)  # ten for each pair, within these limits, which keep loading under a second
_EPISODE = 200  # some surprises come only once in an episode, so no episode may take all the steps
_FALSE_ALARM = 1e-9
_END = "the end of the episode"
# Where an environment shows its state: in the observation or, as Gymnasium's own do, in ``s``.
_READERS = (lambda env, observation: observation, lambda env, observation: env.s)


class _Move(NamedTuple):
    state: Any
    action: Any
    successor: Any
    reward: float
    terminated: bool


def compare_steps(env: Any, table: Table, terminal: set[Any]) -> list[str]:
    """Refuse ``env`` if its play contradicts ``table``. Returns notes on what could not be compared.

    To reach a ``terminal`` state, which is absorbing and pays nothing, counts the same as to terminate.
    """
    if not hasattr(env, "step"):
        return []
    contradiction = obstacle = ""
    for read in _READERS:
        try:
            with _own_randomness():
                moves = _play(env, table, terminal, read)
        except NotImplementedError:  # it is a table and nothing more
            return []
        except Exception as error:  # the environment's code, or the copying of it
            obstacle = obstacle or f"{type(error).__name__}: {error}"
            continue
        noisy = _has_noisy_rewards(moves, table)
        found = _wrong_move(moves, table, terminal)
        if not found and not noisy:
            found = _wrong_reward(moves, table)
        if not found:
            return ["step's rewards vary, and the table's are taken as their means"] if noisy else []
        contradiction = contradiction or found
    if contradiction:
        raise InputError(
            f"the step of {type(env).__name__} contradicts its table P, so the table is not its model: "
            + contradiction
        )
    return [f"the table could not be compared with step ({obstacle})"]


@contextlib.contextmanager
def _own_randomness() -> Iterator[None]:
    """Seed the global generators, which some environments draw from, and put them back afterwards."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


def _copy_of(env: Any) -> Any:
    attributes = vars(env)
    if any(inspect.isfunction(attributes.get(name)) for name in ("step", "reset")):
        raise TypeError("step or reset is not a method, so a copy would move the original")
    windows = {id(x): None for x in attributes.values() if type(x).__module__.startswith("pygame")}
    twin = copy.deepcopy(env, windows)
    vars(twin)["render_mode"] = None
    return twin


def _play(env: Any, table: Table, terminal: set[Any], read: Callable[[Any, Any], Any]) -> list[_Move]:
    """Episodes that take the least tried action of each state, which spreads them over the table."""
    twin, rng, tries = _copy_of(env), random.Random(0), Counter[Any]()
    offered = {s: [a for a in row if any(entry[0] > 0 for entry in row[a])] for s, row in table.items()}
    moves, state, left = [], None, 0
    for step in range(int(np.clip(10 * sum(map(len, table.values())), *_STEPS))):
        if left == 0:
            start = twin.reset(seed=step)
            state, left = _plain(read(twin, start[0])), _EPISODE
            if state not in table:
                raise LookupError(f"reset gave {state!r}, which is not a state of the table")
        if not offered.get(state):
            left = 0
            continue
        action = min(offered[state], key=lambda a: tries[state, a] + rng.random())
        tries[state, action] += 1
        observation, reward, terminated, truncated, _ = twin.step(action)
        successor = _plain(read(twin, observation))
        moves.append(_Move(state, action, successor, float(reward), bool(terminated)))
        state, left = successor, left - 1
        if terminated or truncated or state in terminal:
            left = 0
    if twin.P != env.P:
        raise ValueError("the table itself changes in play")
    return moves


def _plain(state: Any) -> Any:
    """A state as a key of the table."""
    if isinstance(state, np.ndarray | np.generic):
        state = state.tolist()
    return tuple(state) if isinstance(state, list) else state


def _by_pair(moves: list[_Move]) -> dict[tuple[Any, Any], list[_Move]]:
    pairs = defaultdict(list)
    for move in moves:
        pairs[move.state, move.action].append(move)
    return pairs


def _wrong_move(moves: list[_Move], table: Table, terminal: set[Any]) -> str:
    """A move that the table rules out, or frequencies that it cannot explain."""

    def place(successor: Any, terminated: bool) -> Any:
        return _END if terminated or successor in terminal else successor

    pairs = _by_pair(moves)
    for (s, a), tried in pairs.items():
        law: defaultdict[Any, float] = defaultdict(float)
        for p, successor, _, terminated in table[s][a]:
            law[place(successor, terminated)] += float(p)
        seen, evidence = Counter[Any](), 0.0
        for n, move in enumerate(tried):
            reached = place(move.successor, move.terminated)
            if law.get(reached, 0) <= 0:
                return f"action {a} in state {s} led to {_named(reached)}, which P gives probability 0"
            # Laplace's rule bets against the table. If that is right, Ville's inequality limits the winnings.
            evidence += math.log((seen[reached] + 1) / (n + len(law)) / law[reached])
            seen[reached] += 1
        if evidence > math.log(sum(map(len, table.values())) / _FALSE_ALARM):
            worst = max(law, key=lambda x: seen[x] - law[x] * len(tried))
            return (
                f"action {a} in state {s} led to {_named(worst)} in {seen[worst]} of {len(tried)} tries, "
                f"where P gives probability {law[worst]:.3g}"
            )
    return ""


def _named(place: Any) -> str:
    return place if place is _END else f"state {place}"


def _is_close(paid: float, listed: float) -> bool:
    return math.isclose(paid, listed, rel_tol=1e-6)  # either may be a float32


def _is_listed(move: _Move, table: Table) -> bool:
    outcomes = table[move.state][move.action]
    return any(_is_close(move.reward, float(r)) for _, to, r, _ in outcomes if to == move.successor)


def _has_noisy_rewards(moves: list[_Move], table: Table) -> bool:
    """Whether one transition paid several rewards, and not just those that the table lists."""
    paid = defaultdict(set)
    for move in moves:
        paid[move.state, move.action, move.successor].add(move.reward)
    return any(len(paid[m.state, m.action, m.successor]) > 1 and not _is_listed(m, table) for m in moves)


def _wrong_reward(moves: list[_Move], table: Table) -> str:
    """A pair whose mean reward is not the table's. The mean is known once every successor has been seen."""
    for (s, a), tried in _by_pair(moves).items():
        paid = {move.successor: move.reward for move in tried}
        outcomes = [(float(p), to, float(r)) for p, to, r, _ in table[s][a] if p > 0]
        if all(_is_listed(move, table) for move in tried) or any(to not in paid for _, to, _ in outcomes):
            continue
        mean, listed = sum(p * paid[to] for p, to, _ in outcomes), sum(p * r for p, _, r in outcomes)
        if abs(mean - listed) > 1e-6 * max(map(abs, paid.values())):
            return f"action {a} in state {s} pays {mean:.9g} on average, where P says {listed:.9g}"
    return ""
