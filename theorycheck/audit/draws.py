"""The models that an audit tries: textbook edge cases, then random families of growing size, then extremes.

The domain is wide, but fair to an honest solver. Outside the extremes:

- a plain value iteration finishes quickly, because large models and long horizons do not come together;
- floats resolve ε: rounding leaves about 2⁻⁵²·max|r|·h² in the values, and max|r| keeps that below ε;
- actions tie exactly only where the values are small, and otherwise differ by at least ε/2, which an LP
  solver can tell from its own tolerance.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from theorycheck.algorithms.planning import solve
from theorycheck.audit.findings import Random
from theorycheck.audit.settings import Settings
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array

LARGE = 1e6
"""The scale of the largest rewards outside the extremes. Beyond it, LP solvers may give up."""

_SIBLINGS = 0.12  # the share of models that a near copy follows, which a stale cache answers wrongly


class Drawn(NamedTuple):
    """A model. An ``extreme`` one is tried only while the subject is quick, and may be left unanswered."""

    mdp: MDP
    extreme: bool = False


def models(settings: Settings, rng: Random) -> Iterator[Drawn]:
    """``settings.cases`` discounted models inside the domain."""
    extremes = [Drawn(mdp, True) for mdp in _extremes(settings, rng)][: settings.cases // 8]
    core = [_fitted(mdp, settings) for mdp in _textbook(settings) if has_sizes(mdp, settings)]
    while len(core) < (wanted := settings.cases - len(extremes)):
        core.append(_random(settings, rng, len(core) / wanted))
        if rng.random() < _SIBLINGS:
            core.append(_sibling(core[-1], settings, rng))
    if settings.gamma[1] > Settings.gamma[1]:  # no family goes so far unasked, and this case is never skipped
        S, A = within(2, settings.states, rng), within(2, settings.actions, rng)
        core[wanted - 1] = _built(_mixing, S, A, settings.gamma[1], settings, rng)
    yield from map(Drawn, core[:wanted])
    yield from extremes


def distributions(rng: Random, *shape: int, sparse: bool = False) -> Array:
    """Rows of small whole weights, normalised. A ``sparse`` row has at most three outcomes."""
    weights = rng.integers(1, 10, shape).astype(float)
    if sparse:
        outcomes = rng.integers(shape[-1], size=(*shape[:-1], 1, 3))
        weights = np.where((np.arange(shape[-1])[:, None] == outcomes).any(-1), weights, 0)
    return weights / weights.sum(axis=-1, keepdims=True)


def has_ties(mdp: MDP, gap: float) -> bool:
    """Whether some state has a second action within ``gap`` of its best."""
    best = solve(mdp)
    return bool(np.count_nonzero(best.V[:, None] - best.Q <= gap) > mdp.S)


def without_ties(mdp: MDP) -> MDP:
    """The model with the same values and one best action in each state, changed as little as will show."""
    best = solve(mdp)
    gap = 1e-6 * max(np.abs(best.V).max(), 1)  # far above rounding, and too small to change much else
    is_rival = (best.V[:, None] - best.Q <= gap) & (np.arange(mdp.A) != best.policy[:, None])
    return mdp.replace(r=np.where(is_rival, mdp.r - gap, mdp.r))


def _textbook(settings: Settings) -> Iterator[MDP]:
    """Small models on which released solvers have gone wrong."""
    for reward, gamma in [
        (1, 0.5),
        (1, 0.9),
        (-1, 0.5),
        (0, 0.9),
        (1, 0),
        (0.1, 0.3),
        (1, 0.99),
        (1000, 0.5),
    ]:
        yield MDP([[[1]]], [[reward]], gamma)
    for rewards in ([0, 1], [1, 0], [-2, -1], [1, 1], [0, 0, 1]):
        yield from (MDP([[[1]] * len(rewards)], [rewards], gamma) for gamma in (0.5, 0))
    yield MDP([[[0.5, 0.5]], [[0.0, 1.0]]], [[1], [0]], 0.5)  # exit half of the time
    yield MDP([[[0, 1]], [[0, 1]]], [[1], [0]], 0.5)  # pay once, then stop
    yield MDP([[[0, 1]], [[1, 0]]], [[1], [-1]], 0.9)  # periodic
    yield MDP([[[0.75, 0.25]], [[0.25, 0.75]]], [[1], [0]], 0.99)  # the span settles before the level
    yield MDP([[[0, 1], [1, 0]], [[1, 0], [1, 0]]], [[8, 7], [0, 4]], 0.5)  # misleads sweeps in place
    yield MDP([[[0.1, 0.9], [0.7, 0.3]], [[0.4, 0.6], [0.8, 0.2]]], [[-1, -1], [-1, -1]], 0.9)  # all tied
    yield MDP([[[1.0, 0.0], [0.0, 1.0]], [[1.0, 0.0], [0.5, 0.5]]], [[0, 1], [3, 2]], 0.5)  # S = A
    gap = _accuracy(settings) / 2
    for level, gamma in [(0, 0.99), (1, 0.9), (-1e5, 0.9)]:  # a tiny gap, paid at every step
        yield from (MDP([[[1], [1]]], [level + gap * row], gamma) for row in np.eye(2))
    corridor = np.eye(4)[[[0, 1], [1, 2], [2, 3], [3, 3]]]  # each improvement is tiny, and opens the next
    yield MDP(corridor, 1000 + 20 * gap * np.array([[1, 0], [1, 0], [1, 0], [10, 9]]), 0.9)
    p = min(settings.rarest / 0.5, 0.5)
    for prize in (LARGE, -LARGE):  # a rare transition decides
        yield MDP(np.array([[[1, 0], [1 - p, p]], [[0, 1]] * 2]), [[0.0, -prize * p / 2], [prize] * 2], 0.5)
    yield MDP(np.eye(2)[[[0, 1], [1, 1]]], [[1.0, 0.0], [LARGE, LARGE]], 0)  # the future is worth nothing
    yield from (_lump_or_annuity(gamma) for gamma in (0.5, 0.876543, 0.9, 0.99, 0.999, 0.9999))
    for sign, gamma in [(-1, 0.999), (1, 0.9999)]:  # tiny steps, far from the limit
        yield MDP([[[1]]], [[sign * 3 * _accuracy(settings) * round(1 - gamma, 4)]], gamma)


def _lump_or_annuity(gamma: float) -> MDP:
    """The lump sum is just short of the annuity's value, which an iteration is slow to see."""
    lump = gamma / (1 - gamma) * (1 - max(1e-6, (1 - gamma) / 1000))
    return MDP(np.eye(3)[[[1, 2], [1, 1], [2, 2]]], [[lump, 0.0], [0.0, 0.0], [1.0, 1.0]], gamma)


def _dense(rng: Random, S: int, A: int) -> Array:
    return distributions(rng, S, A, S)


def _sparse(rng: Random, S: int, A: int) -> Array:
    return distributions(rng, S, A, S, sparse=True)


def _deterministic(rng: Random, S: int, A: int) -> Array:
    return np.eye(S)[rng.integers(S, size=(S, A))]


def _absorbing(rng: Random, S: int, A: int) -> Array:
    """Some states, or some of their actions, never leave."""
    stays = rng.random((S, rng.choice([1, A]), 1)) < 0.4
    return np.where(stays, np.eye(S)[:, None], _sparse(rng, S, A))


def _sticky(rng: Random, S: int, A: int) -> Array:
    leave = 10.0 ** -rng.integers(1, 5, (S, A, 1))
    return (1 - leave) * np.eye(S)[:, None] + leave * _deterministic(rng, S, A)


def _periodic(rng: Random, S: int, A: int) -> Array:
    return np.eye(S)[(np.arange(S)[:, None] + rng.choice([1, -1], A)) % S]


_KERNELS = (_dense, _sparse, _sparse, _deterministic, _absorbing, _sticky, _periodic)


def _generic(
    rng: Random, S: int, A: int, gamma: float, size: float, settings: Settings
) -> tuple[Array, Array]:
    """Rewards of one sign or both, of one magnitude or many."""
    r = rng.integers(1, 10**7, (S, A)) / 10**7 * rng.choice([1, -1], [(1, 1), (S, A)][rng.integers(2)])
    if rng.random() < 0.25 and size >= 1:
        r *= 10.0 ** -rng.integers(int(math.log10(size)) + 1, size=(S, 1))
    return _KERNELS[rng.integers(len(_KERNELS))](rng, S, A), size * r


def _mixing(
    rng: Random, S: int, A: int, gamma: float, size: float, settings: Settings
) -> tuple[Array, Array]:
    """Every state follows every other, and all of them count."""
    return _dense(rng, S, A), size * rng.random((S, A)).round(7)


def _whole(rng: Random, S: int, A: int, gamma: float, size: float, settings: Settings) -> tuple[Array, Array]:
    """Few distinct rewards, so that actions and policies tie."""
    values = [[0, 1], [-1, 0], [-1], [1], [0], [0, 0, 0, 0, 1], range(-2, 3), range(9)][rng.integers(8)]
    return _KERNELS[rng.integers(len(_KERNELS))](rng, S, A), rng.choice(values, (S, A)).astype(float)


def _close(rng: Random, S: int, A: int, gamma: float, size: float, settings: Settings) -> tuple[Array, Array]:
    """V* is planted, and every other action falls short of the best by a tiny gap."""
    P = _KERNELS[rng.integers(len(_KERNELS))](rng, S, A)
    V = size * (rng.choice([1, -1]) / (2 - 2 * gamma) + rng.choice([0, 0.25]) * rng.random(S))
    gap = max(_accuracy(settings) * rng.choice([0.5, 0.5, 3, 30, 1000]), 1e-13 * np.abs(V).max())
    worse = np.arange(A) != rng.integers(A, size=(S, 1))
    return P, V[:, None] - gamma * P @ V - np.where(worse, gap * (1 + rng.random((S, A))), 0)


def _rare(rng: Random, S: int, A: int, gamma: float, size: float, settings: Settings) -> tuple[Array, Array]:
    """One action has a rare transition to a state that is worth so much that it decides the policy."""
    p = max(min(settings.rarest / (gamma or 1), 0.5), 10.0 ** -rng.choice([3, 5, 7, 15, 15]))
    p = math.ceil(round(p / (unit := 10.0 ** math.floor(math.log10(p))), 6)) * unit
    P, r = np.repeat(np.eye(S)[:, None], A, axis=1), np.zeros((S, A))
    goal, others = (order := rng.permutation(S))[0], order[1:]
    risky = rng.integers(A, size=S - 1)
    P[others, risky] = (1 - p) * np.eye(S)[others] + p * np.eye(S)[goal]
    r[goal] = prize = rng.choice([1, -1]) * size
    r[others, risky] = -prize * p * gamma / (1 - gamma) / 2
    return P, r


def _chain(rng: Random, S: int, A: int, gamma: float, size: float, settings: Settings) -> tuple[Array, Array]:
    """Only the far end pays, and one action in each state leads there. The others pay a little at once."""
    s = np.arange(S)
    onward = np.full(S, A - 1) if S >= 64 or rng.random() < 0.5 else rng.integers(A, size=S)
    successor = np.repeat([s, np.maximum(s - 1, 0), 0 * s][rng.integers(3)][:, None], A, axis=1)
    successor[s, onward] = np.minimum(s + 1, S - 1)
    # Where those are the same in every state, policy iteration gains only one state at a time.
    r = size * gamma**S * (1 + rng.random((1 if S >= 64 else S, A))) / 4 + np.zeros((S, A))
    r = np.where(r < _accuracy(settings), 0, r)
    r[s, onward] = np.where(s == S - 1, size, 0)
    order = s[:: rng.choice([1, -1])]
    return np.eye(S)[successor][order][:, :, order], r[order]


Family = Callable[[Random, int, int, float, float, Settings], tuple[Array, Array]]
_FAMILIES: tuple[Family, ...] = (_generic, _generic, _generic, _whole, _whole, _close, _close, _rare, _chain)


def _random(settings: Settings, rng: Random, progress: float) -> MDP:
    S: Any
    A: Any
    if progress < 0.75:  # small, where most faults show and a case can be read
        S, A = rng.integers(1, 4 if progress < 0.45 else 7), rng.integers(1, 5)
    elif progress < 0.82:  # many actions, or S = A, which hides a swap of axes
        S, A = rng.choice([(1, 40), (2, 17), (3, 33), (4, 9), (5, 5), (8, 8), (11, 11), (6, 12)])
    elif progress < 0.93:  # more states than a short cap on the sweeps can cross
        S, A = rng.integers(7, 34), rng.integers(1, 5)
    else:  # up to a common size of a block or a buffer
        S, A = rng.choice([int(rng.integers(34, 64)), 64]), rng.integers(2, 4)
    S, A = within(S, settings.states, rng), within(A, settings.actions, rng)
    family = _FAMILIES[rng.integers(len(_FAMILIES))]
    gammas = [0, 0.01, 0.1, 0.3, 0.5, 0.5, 0.75, 0.8, 0.9, 0.9, 0.9, round(rng.uniform(0, 0.9), 5)]
    if family is not _whole and S * S * A <= 100:
        gammas += [0.95, 0.95, 0.99, 0.99, 0.99]
        if S * A <= 4 and rng.random() < 0.5:
            gammas.append(0.999)
    gamma = 0.9 if family is _chain and S > 10 else rng.choice(gammas)
    return _built(family, S, A, gamma, settings, rng)


def _extremes(settings: Settings, rng: Random) -> Iterator[MDP]:
    """Huge rewards, then many states or actions, then size and a long horizon together."""
    huge = max(map(abs, settings.rewards))
    for sign, gamma, shrink in [(1, 0.5, 1), (-1, 0.5, 1), (-1, 0.9, 100), (1, 0.9, 100), (-1, 0, 1)]:
        S, A = within(3, settings.states, rng), within(3, settings.actions, rng)
        r = sign * huge / shrink * rng.uniform(0.1, 1, (S, A))
        yield _fitted(MDP(_sparse(rng, S, A), r, gamma), settings)
    if has_sizes(choice := _lump_or_annuity(0.5), settings):
        yield from (_fitted(choice.replace(r=huge / 4 * (choice.r + shift)), settings) for shift in (1, -2))
    plans = [(_generic, 65, 2, 0.5), (_generic, 2, 300, 0.5), (_close, 40, 8, 0.9), (_rare, 64, 2, 0.9)]
    plans += [
        (_generic, 101, 3, 0.5),
        (_generic, 130, 2, 0.8),
        (_generic, 3, 300, 0.8),
        (_chain, 64, 2, 0.99),
    ]
    plans += [
        (_generic, 20, 20, 0.99),
        (_generic, 64, 4, 0.99),
        (_generic, 64, 16, 0.9),
        (_chain, 110, 2, 0.95),
    ]
    plans += [(_mixing, 70, 2, 0.8), (_mixing, 129, 2, 0.5)]
    plans += [(_generic, 300, 2, 0.5), (_generic, 33, 33, 0.5), (_close, 8, 70, 0.9), (_generic, 1, 300, 0.9)]
    for gamma in (0.999, 0.9999):
        plans += [(family, S, 3, gamma) for S in (3, 12, 64) for family in (_generic, _close, _rare, _chain)]
    for family, S, A, gamma in plans:
        yield _built(
            family, within(S, settings.states, rng), within(A, settings.actions, rng), gamma, settings, rng
        )


def _built(family: Family, S: int, A: int, gamma: float, settings: Settings, rng: Random) -> MDP:
    lo, hi = settings.gamma
    gamma = float(gamma if lo <= gamma <= hi else rng.choice([lo, hi, 1 - math.sqrt((1 - lo) * (1 - hi))]))
    gamma = min(max(gamma, lo), hi)
    resolved = _accuracy(settings) * (1 - gamma) ** 2 / (16 * 2.0**-52)
    most = min(10.0 ** math.floor(math.log10(resolved)), max(map(abs, settings.rewards)), LARGE)
    sizes = [most] if family in (_rare, _chain, _mixing) else [1, 1, 10, 1e-2, most, most / 100]
    if family is _generic:
        sizes += [1, 100, 1e-4]
    mdp = _fitted(MDP(*family(rng, S, A, gamma, min(rng.choice(sizes), most), settings), gamma), settings)
    return _separated(mdp, settings)


def _sibling(mdp: MDP, settings: Settings, rng: Random) -> MDP:
    """The last model with one thing changed, or nothing, for a subject that remembers too much."""
    nudge = 1e-4 * np.abs(mdp.r).max() * rng.random(mdp.r.shape)
    changes = [{"r": mdp.r[::-1, ::-1]}, {"r": mdp.r + nudge}, {"P": np.roll(mdp.P, 1, axis=2)}]
    changes += [{"gamma": 0.9 * mdp.gamma}, {}]
    return _separated(_fitted(mdp.replace(**changes[rng.integers(len(changes))]), settings), settings)


def _separated(mdp: MDP, settings: Settings) -> MDP:
    """The model with less reward for actions that are all but optimal, which leaves V* as it is."""
    best, least = solve(mdp), _accuracy(settings) / 2
    gap, size = best.V[:, None] - best.Q, np.abs(best.V).max()
    tied = (np.arange(mdp.A) == best.policy[:, None]) | ((gap <= 1e-14 * size) & (size <= 100))
    r = np.where(tied | (gap >= least), mdp.r, mdp.r - max(least, 1e-13 * size))
    return mdp.replace(r=r.clip(min=settings.rewards[0]))


def _fitted(mdp: MDP, settings: Settings) -> MDP:
    """The model with its discount and rewards moved into the domain. A shift keeps the gaps."""
    (lo, hi), r = settings.rewards, mdp.r
    if np.ptp(r) > hi - lo:
        r = r * ((hi - lo) / np.ptp(r))
    r = np.clip(r + max(lo - r.min(), 0) + min(hi - r.max(), 0), lo, hi)
    return mdp.replace(r=r, gamma=min(max(mdp.gamma, settings.gamma[0]), settings.gamma[1]))


def has_sizes(mdp: MDP, settings: Settings) -> bool:
    return all(lo <= n <= hi for n, (lo, hi) in ((mdp.S, settings.states), (mdp.A, settings.actions)))


def within(n: int, bounds: tuple[int, int], rng: Random) -> int:
    """``n`` if the range allows it. Otherwise a size at the nearer end of the range, or close to it."""
    lo, hi = bounds
    return int(min(lo + int(rng.integers(3)), hi) if n < lo else min(n, hi))


def _accuracy(settings: Settings) -> float:
    return max(settings.epsilon, 1e-9)
